package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"

	"homecode/install"
	"homecode/llama/chat"
)

// upgrade is --install and --update.
func (a *app) upgrade(ctx context.Context, engine, self bool) error {
	setup := a.setup()
	if engine {
		installed, changed, err := setup.InstallEngine(ctx)
		if err != nil {
			return err
		}
		text := map[bool]string{true: "Installed %s at %s", false: "%s is up to date at %s"}[changed]
		if err := a.print(map[string]any{"engine": installed, "changed": changed}, fmt.Sprintf(text, installed, installed.Server)); err != nil {
			return err
		}
	}
	if !self {
		return nil
	}
	now, changed, err := install.Updater{
		URL: cmp.Or(a.config.UpdateURL, updateURL), Version: version, Executable: a.self, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH,
		Origin: origin, Commit: commit, Environ: os.Environ(), Progress: setup.Progress, Notice: setup.Notice,
	}.Update(ctx)
	if err != nil {
		return err
	}
	text := map[bool]string{true: "Updated homecode to %s", false: "homecode %s is up to date"}[changed]
	return a.print(map[string]any{"version": now, "changed": changed}, fmt.Sprintf(text, now))
}

// scan is --scan.
func (a *app) scan(ctx context.Context) error {
	found := chat.Scan(ctx, a.config.ScanPorts)
	lines := []string{"No model server answers on this machine's usual ports."}
	if len(found) > 0 {
		lines = nil
		for _, server := range found {
			lines = append(lines, fmt.Sprintf("%s  %s: %s", server.URL, server.Kind, strings.Join(server.Models, ", ")))
		}
		lines = append(lines, "Use one with: homecode --api "+found[0].URL)
	}
	return a.print(found, strings.Join(lines, "\n"))
}
