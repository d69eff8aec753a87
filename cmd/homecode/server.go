package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"homecode/cmd/internal/launch"
	"homecode/llama"
	"homecode/tools"
)

// logTail is how much of the log `server logs` shows, in bytes.
const logTail = 32 << 10

// serverStatus tells other programs how to reach the managed server.
type serverStatus struct {
	Running bool        `json:"running"`
	State   llama.State `json:"state,omitempty"`
	PID     int         `json:"pid,omitempty"`
	Model   string      `json:"model,omitempty"`
	Context int         `json:"context,omitempty"`
	URL     string      `json:"url,omitempty"`
	Socket  string      `json:"socket,omitempty"`
	Key     string      `json:"api_key,omitempty"`
	Kept    bool        `json:"kept,omitempty"`
	Clients []string    `json:"clients,omitempty"`
}

func (a *app) serverCommand() *cobra.Command {
	server := &cobra.Command{Use: "server", Short: "Manage homecode's own llama-server", Args: takes(cobra.NoArgs), RunE: a.loaded(a.showServer)}
	for _, sub := range []struct {
		name, short string
		act         action
	}{
		{"status", "Say how to reach the server; exit 1 if none runs", a.showServer},
		{"start", "Start the server and keep it running", a.startServer},
		{"stop", "Stop the server", a.stopServer},
		{"logs", "Show the end of the server's log", a.showLog},
	} {
		server.AddCommand(&cobra.Command{Use: sub.name, Short: sub.short, Args: takes(cobra.NoArgs), RunE: a.loaded(sub.act)})
	}
	return server
}

func (a *app) showServer(command *cobra.Command, _ []string) error {
	status, err := llama.Running(command.Context(), a.setup().ServerDir())
	if errors.Is(err, llama.ErrNotRunning) || status.State == llama.Failed {
		return errors.Join(a.print(serverStatus{}, "No server is running. homecode server start starts one."), exitStatus(exitFailed))
	}
	if err != nil {
		return err
	}
	endpoint := status.Endpoint
	rows := [][]string{
		{"State", fmt.Sprintf("%s (pid %d)%s", status.State, status.PID, when(status.Kept, ", kept until homecode server stop"))},
		{"Model", status.Settings.Model},
		{"Context", fmt.Sprint(status.Window)},
		{"Key", endpoint.Key},
	}
	if endpoint.Socket != "" {
		rows = append(rows, []string{"Socket", endpoint.Socket},
			[]string{"Try", fmt.Sprintf("curl --unix-socket '%s' -H 'Authorization: Bearer %s' http://localhost/v1/models", endpoint.Socket, endpoint.Key)})
	} else {
		rows = append(rows, []string{"URL", endpoint.URL})
	}
	for _, client := range status.Clients {
		rows = append(rows, []string{"Used by", client})
	}
	return a.print(serverStatus{
		true, status.State, status.PID, status.Settings.Model, status.Window, endpoint.URL, endpoint.Socket, endpoint.Key, status.Kept, status.Clients,
	}, table(rows))
}

func (a *app) startServer(command *cobra.Command, args []string) error {
	if a.api != "" {
		return usagef("server start runs homecode's own server, so it takes no --api")
	}
	options := a.launchOptions()
	options.Keep, options.Force, options.Config.API, options.Config.FoundAPI, options.Config.ScanPorts = true, true, "", "", nil
	server := launch.New(options, a.lines)
	_, err := server.Info(command.Context())
	if server.Close(); err != nil {
		return err
	}
	return a.showServer(command, args)
}

func (a *app) stopServer(command *cobra.Command, _ []string) error {
	err := llama.Stop(command.Context(), a.setup().ServerDir())
	if errors.Is(err, llama.ErrNotRunning) {
		return a.print(map[string]bool{"stopped": false}, "No server was running.")
	}
	if err != nil {
		return err
	}
	return a.print(map[string]bool{"stopped": true}, "Stopped the server.")
}

func (a *app) showLog(*cobra.Command, []string) error {
	path := a.config.Paths.Log
	log, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("the server has not run yet, so there is no " + path)
	}
	if err != nil {
		return err
	}
	tail := tools.Tail(string(log), logTail)
	return a.print(map[string]any{"path": path, "lines": strings.Split(strings.TrimSpace(tail), "\n")}, tail)
}
