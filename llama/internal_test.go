package llama

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const sampleHelp = `----- options -----

-m,    --model FNAME                    weights
-c,    --ctx-size N                     window
-np,   --parallel N                     slots
-cram, --cache-ram N                    RAM
-ngl,  --gpu-layers, --n-gpu-layers N   layers
                                        --not-a-flag, in a description
--temp, --temperature N                 heat
--host HOST                             address
--port PORT                             port
--api-key KEY                           key
--api-prefix PREFIX                     prefix
--webui, --no-webui                     pages
--swa-full                              window
--chat-template-file JINJA_TEMPLATE_FILE
                                        template
--spec-type none,draft-mtp,ngram-simple
                                        drafts
`

func TestCommandLine(t *testing.T) {
	settings := Settings{Model: "/m.gguf", Context: 4096, Slots: 1, Class: Hybrid, DraftHead: true, HostCacheMiB: 1024, Sampling: Sampling{Temperature: 0.6}}
	here, _ := os.Getwd()
	tests := []struct {
		extra        string
		broken       []Lever
		want, absent string
	}{
		{want: "--no-webui --model /m.gguf --ctx-size 4096 --parallel 1 --n-gpu-layers 0 --cache-ram 1024 --temp 0.6 --spec-type ngram-simple,draft-mtp", absent: "--offline"},
		{extra: "-c 512", want: "-c 512", absent: "--ctx-size"},
		{extra: "--gpu_layers 3", want: "--gpu_layers 3", absent: "--n-gpu-layers"},
		{extra: "--webui", want: "--webui", absent: "--no-webui"},
		{extra: "-np 2", want: "--cache-ram 0", absent: "--parallel"},
		{extra: "--spec-type none", want: "--spec-type none", absent: "ngram"},
		{extra: "--api-key secret -c 1", want: "-c 1", absent: "secret"},
		{extra: "--port 9", want: "--host 127.0.0.1", absent: ".sock"},
		{extra: "--chat-template-file t.jinja", want: filepath.Join(here, "t.jinja"), absent: " t.jinja"},
		{broken: []Lever{speculationLever(settings)}, want: "--spec-type draft-mtp", absent: "ngram"},
		{broken: []Lever{draftHeadLever}, want: "--spec-type ngram-simple", absent: "mtp"},
	}
	for _, test := range tests {
		config := Config{Dir: filepath.Join(t.TempDir(), "s"), Settings: settings, Extra: strings.Fields(test.extra)}
		if socketPath(config.Dir) != config.Dir {
			defer os.Remove(socketPath(config.Dir))
		}
		cmd, err := config.commandFor(profile{Options: parseHelp(sampleHelp), Broken: test.broken})
		if got := strings.Join(cmd.Args, " "); err != nil || !strings.Contains(got, test.want) || strings.Contains(got, test.absent) {
			t.Errorf("extra %q, broken %q: got %q, %v; want %q without %q", test.extra, test.broken, got, err, test.want, test.absent)
		}
	}
	if _, err := (Config{Extra: []string{"--api-prefix", "/x"}}).commandFor(profile{Options: parseHelp(sampleHelp)}); err == nil || !strings.Contains(err.Error(), "--api-prefix") {
		t.Errorf("with a prefix that homecode would not use: %v", err)
	}
}

func TestDiagnose(t *testing.T) {
	const loader = "llama-server: error while loading shared libraries: "
	tests := []struct {
		output, want string
		memory       bool
	}{
		{output: loader + "libgomp.so.1: cannot open shared object file: No such file or directory", want: "apt install libgomp1"},
		{output: "make_cpu_buft_list: no CPU backend found\nfailed to allocate buffer", want: "apt install libgomp1"},
		{output: loader + "libssl.so.3: cannot open shared object file", want: "apt install libssl3"},
		{output: loader + "libvulkan.so.1: cannot open shared object file", want: "Vulkan driver"},
		{output: "what():  vk::createInstance: ErrorIncompatibleDriver", want: "Vulkan driver"},
		{output: loader + "libcudart.so.12: cannot open shared object file", want: "the library libcudart.so.12 is missing"},
		{output: "dyld[1]: Library not loaded: @rpath/libllama.dylib", want: "the library @rpath/libllama.dylib is missing"},
		{output: "llama-server: /lib/libc.so.6: version `GLIBC_2.38' not found (required by libllama.so)", want: "needs GLIBC 2.38"},
		{output: "allocating 9000.00 MiB on device 0: cudaMalloc failed: out of memory", want: "not enough memory", memory: true},
		{output: "vk::Device::allocateMemory: ErrorOutOfDeviceMemory", want: "not enough memory", memory: true},
		{output: "something \x1b[2Jnew", want: "something [2Jnew"},
	}
	for _, test := range tests {
		err := diagnose(errors.New("exit status 1"), test.output)
		if text := err.Error(); !strings.Contains(text, test.want) || !strings.Contains(text, "exit status 1") || errors.Is(err, ErrOutOfMemory) != test.memory {
			t.Errorf("%q gives %q, want %q", test.output, text, test.want)
		}
	}
}

func TestLogRotatesWhileRunning(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "llama.log")
	log := openLog(path)
	defer log.close()
	for _, letter := range []byte("abcdefghij") {
		_, _ = log.Write(bytes.Repeat([]byte{letter}, maxLogSize/4))
	}
	older, _ := os.ReadFile(path + ".1")
	newer, _ := os.ReadFile(path)
	if len(older) != maxLogSize || older[0] != 'e' || len(newer) != maxLogSize/2 || log.tail() != strings.Repeat("j", tailSize) {
		t.Errorf("the files hold %d and %d bytes, the tail %d", len(older), len(newer), len(log.tail()))
	}
}

func TestLoadTimesOutOnlyOnSilence(t *testing.T) {
	dir := t.TempDir()
	slow := command{
		Server: "/bin/sh", Args: []string{"-c", "for i in $(seq 20); do echo $i; sleep 0.05; done; sleep 60"},
		Dir: dir, Log: filepath.Join(dir, "log"),
	}
	slow.Endpoint.Socket = filepath.Join(dir, serverSocket)
	server, err := slow.start()
	if err != nil {
		t.Fatal(err)
	}
	_, err = server.awaitLoad(t.Context(), 700*time.Millisecond)
	if failure := startError(err); failure == nil || !strings.Contains(failure.Cause, "no progress") || failure.Lines[len(failure.Lines)-1] != "20" {
		t.Errorf("error = %v, want one after the last line", err)
	}
}
