package main

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"homecode/cmd/internal/termtest"
	"homecode/install/installtest"
	"homecode/llama/llamatest"
)

// newcomer has an empty home folder, and reaches stand-ins for GitHub and the
// Hub. Every model of the catalog is published, and reads note.txt.
type newcomer struct {
	*user
	github *installtest.GitHub
	hub    *installtest.Hub
	// ranked is the catalog, best first.
	ranked []listedModel
}

func newNewcomer(t *testing.T) newcomer {
	t.Helper()
	t.Parallel()
	n := newcomer{user: newUser(t).runsServers(), github: installtest.NewGitHub(t), hub: installtest.NewHub(t)}
	n.setenv("HOMECODE_GITHUB_MIRROR", n.github.URL)
	n.setenv("HF_ENDPOINT", n.hub.URL)
	n.write("note.txt", "the owl is out\n")
	n.publishEngine("b100")
	weights, err := os.ReadFile(noteReader(t, "reader"))
	must(t, err)
	n.ranked = decoded[[]listedModel](n.run("models", "--json"))
	repositories := map[string]map[string][]byte{}
	for _, model := range n.ranked {
		if repositories[model.Repo] == nil {
			repositories[model.Repo] = map[string][]byte{}
		}
		repositories[model.Repo]["model-"+model.Quant+".gguf"] = weights
	}
	for name, files := range repositories {
		n.hub.Publish(name, files)
	}
	return n
}

func (n newcomer) publishEngine(tag string) {
	n.github.Publish(tag, installtest.Builds(n.t, tag, serverScript(n.t, ""))...)
}

func (n newcomer) requests(match string) int {
	return len(n.github.Requests(match)) + len(n.hub.Requests(match))
}

func (n newcomer) chosen() listedModel {
	listed := decoded[[]listedModel](n.run("models", "list", "--json"))
	return listed[slices.IndexFunc(listed, func(model listedModel) bool { return model.Chosen })]
}

func TestAFirstRunInATerminal(t *testing.T) {
	n := newNewcomer(t)
	terminal := n.terminal()
	terminal.WaitForScreen("Esc backs out")
	contains(t, terminal.Text(), "This machine:", "llama.cpp b100", "The model: "+n.ranked[0].Name, "Download ", "Not now")
	equal(t, n.requests(installtest.CDN), 0)
	terminal.Type(termtest.Enter)
	terminal.WaitForScreen(n.ranked[0].Name + " · ")
	enter(terminal, "Read the note", llamatest.Answer)
	equal(t, strings.Count(terminal.Text(), "Go ahead?"), 1)
	leave(t, terminal, termtest.Ctrl('d'))
	n.awaitNoProcess()

	neighbour := newVLLM(t)
	n.scans(neighbour)
	before := n.requests("")
	n.readNote()
	equal(t, n.requests(""), before)
	equal(t, len(neighbour.seen("")), 0)
	n.run("doctor").expect(0, "llama.cpp b100", n.ranked[0].Name, "(saved)", "Nothing is wrong")
}

func TestAFirstRunWithYesOffersTheNextPickIfOneIsGone(t *testing.T) {
	n := newNewcomer(t)
	gone := n.ranked[0]
	n.hub.Fail(installtest.Fault{Match: gone.Repo, Status: http.StatusNotFound})
	n.readNote("--yes").expect(0, gone.Name+" is gone", "Installed llama.cpp b100")
	n.hub.Fail()
	next := n.ranked[slices.IndexFunc(n.ranked, func(model listedModel) bool { return model.Repo != gone.Repo })]
	equal(t, n.chosen().Name, next.Name)
}

func TestNothingIsDownloadedWithoutAYes(t *testing.T) {
	n := newNewcomer(t)
	n.run("-p", "hello").expect(1, "The model: ", "--yes")
	n.run("server", "start").expect(1, "--yes")
	for _, keys := range []string{"2" + termtest.Enter, termtest.Esc} {
		terminal := n.terminal()
		terminal.WaitForScreen("Esc backs out")
		terminal.Type(keys)
		equal(t, terminal.Wait(), 1)
		contains(t, terminal.Text(), "nothing was downloaded")
		equal(t, terminal.Restored(), true)
	}
	equal(t, n.requests(installtest.CDN), 0)
	equal(t, n.read("~/.local/state/homecode/plan.json"), "(missing)")
	n.run("doctor").expect(0, "not installed", "not downloaded yet")
}

func TestTheFlagIsNamedWhileTheNetworkIsDown(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.run("-p", "hello").expect(1, "--yes", "--model FILE.gguf")
	if misspelt := u.run("--model", "qwen", "-p", "hello").expect(1, "no model is named"); strings.Contains(misspelt.stderr, "--yes") {
		t.Errorf("a wrong name is blamed on the flag: %s", misspelt.stderr)
	}
}

func TestAnEngineOnThePathNeedsNoDownload(t *testing.T) {
	n := newNewcomer(t)
	n.github.Fail(installtest.Fault{Status: http.StatusNotFound})
	n.wrapServer("")
	n.setenv("HOMECODE_LLAMA_SERVER", "")
	n.setenv("HOMECODE_ENGINE_SOURCE", "")
	n.setenv("PATH", n.path("~/bin")+string(filepath.ListSeparator)+os.Getenv("PATH"))
	n.readNote("--model", noteReader(t, "reader")).expect(0, "Using "+n.path("~/bin/llama-server"))
	equal(t, n.requests(installtest.CDN), 0)
}

func TestInstall(t *testing.T) {
	n := newNewcomer(t)
	n.run("--install").expect(0, "Installed llama.cpp b100")
	n.github.Publish("b101", installtest.Builds(t, "b101", "#!/bin/sh\nexit 1\n")...)
	n.run("--install").expect(1, "b101", "stays in use")
	equal(t, decoded[checkup](n.run("doctor", "--json")).Engine.Build, "b100")
	equal(t, len(n.hub.Requests("")), 0)
}

func TestModelsCommands(t *testing.T) {
	n := newNewcomer(t)
	best := n.ranked[0]
	n.run("models").expect(0, "gemma-4-e4b", "* "+best.Name+": ")
	file := decoded[map[string]string](n.run("models", "pull", "--json"))["file"]
	equal(t, n.chosen().File, file)
	transfers := n.requests(installtest.CDN)
	n.run("models", "pull", best.Name).expect(0, file)
	equal(t, n.requests(installtest.CDN), transfers)
	n.run("models", "rm", best.Name).expect(0, "Removed "+best.Name)
	equal(t, n.chosen().File, "")
	n.run("models", "rm", best.Name).expect(1, "nothing to remove")
	n.run("models", "pull", "nobody/nothing").expect(1, "nobody/nothing")
	n.run("models", "add").expect(2, "Usage:")

	own := noteReader(t, "own")
	n.run("models", "add", own, "--name", "mine").expect(0, "--model mine")
	n.run("models", "add", own, "--name", "mine").expect(1, "already has")
	n.withOwnServer("").readNote("--model", "mine")
	n.run("models", "rm", "mine").expect(0)
	n.run("--model", "mine", "-p", "hello").expect(1, `no model is named "mine"`)
	if _, err := os.Stat(own); err != nil {
		t.Errorf("the user's own file is gone: %v", err)
	}
}

func TestDoctorReportsDamagedFiles(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("~/.config/homecode/config.toml", "engine_colour = 'x'\n")
	u.write("~/.local/state/homecode/plan.json", "{")
	found := decoded[checkup](u.run("doctor", "--json").expect(1))
	contains(t, strings.Join(found.Problems, "\n"), "engine_colour", "plan.json", "Delete that file")
	equal(t, found.Machine.Cores > 0, true)
}
