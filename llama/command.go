package llama

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"homecode/llama/chat"
)

// unloadAfter is how long a server holds a model that nobody uses.
const unloadAfter = 30 * time.Minute

// command is everything needed to run one server.
type command struct {
	Server   string
	Args     []string
	Environ  []string
	Endpoint chat.Endpoint
	// Address is the host and port to listen on, when the user asked for one.
	Address  string
	Dir, Log string
	Settings Settings
	Extra    []string
	// CacheDir is where slots are saved. It is empty when they cannot be.
	CacheDir string
	// Parks means that the server keeps displaced conversations in RAM.
	Parks       bool
	UnloadAfter time.Duration
}

func (c Config) command(ctx context.Context) (command, error) {
	known, err := c.Engine().profile(ctx)
	if err != nil {
		return command{}, err
	}
	// Released builds are known to fail here, and one that homecode did not
	// install has had no self-test. If this one fails, the real start says why.
	if !known.Tested && c.Settings.Class == SlidingWindow && !c.Settings.FullWindow && c.CacheDir != "" {
		if broken, err := c.Engine().try(ctx, known, nil, c.Settings); err == nil {
			known.Tested, known.Broken = true, broken
			_ = c.Engine().remember(known) // else it is tried again next time
		}
	}
	return c.commandFor(known)
}

func (c Config) commandFor(known profile) (command, error) {
	offered := known.Options
	for _, flag := range []string{"--api-prefix", "--ssl-key-file"} {
		if offered.index(c.Extra, flag) >= 0 {
			return command{}, fmt.Errorf("homecode cannot reach a server that runs with %s: take it out of HOMECODE_MODEL_PARAMS", flag)
		}
	}
	c.Settings.Model = absolute(c.Settings.Model)
	c.Settings.FullWindow = c.Settings.Class == SlidingWindow && offered.has("--swa-full") &&
		(c.Settings.FullWindow || offered.index(c.Extra, "--swa-full") >= 0)
	line := commandLine{offered: offered, extra: offered.withAbsolutePaths(c.Extra)}
	keys := cmp.Or(line.take("--api-key"), rand.Text())
	cmd := command{
		Server: c.Engine().path(), Dir: c.Dir, Log: c.Log, Settings: c.Settings, Extra: line.extra,
		Environ: slices.Concat(Tuning(), serverEnviron(c.Environ), []string{"LLAMA_API_KEY=" + keys}), // the last value counts
	}
	if err := cmd.listen(&line); err != nil {
		return command{}, err
	}
	cmd.Endpoint.Key, _, _ = strings.Cut(keys, ",")
	cmd.Endpoint.Model = strings.TrimSuffix(filepath.Base(c.Settings.Model), ".gguf")

	line.add("--alias", cmd.Endpoint.Model)
	line.add("--offline")
	line.addFirst("--no-ui", "--no-webui")
	line.add("--sleep-idle-seconds", int(unloadAfter.Seconds()))
	line.addModel(c.Settings)
	line.addCaches(c.Settings)
	line.addSampling(c.Settings.Sampling)
	line.addSpeculation(c.Settings, known.Broken)
	if c.CacheDir != "" && !slices.Contains(known.Broken, restoreLever(c.Settings)) {
		line.add("--slot-save-path", absolute(c.CacheDir))
	}

	cmd.Args = slices.Concat(line.own, line.extra)
	if offered.index(line.own, "--slot-save-path") >= 0 {
		cmd.CacheDir = absolute(c.CacheDir)
	}
	cmd.Parks = cmp.Or(offered.value(cmd.Args, "--cache-ram"), "0") != "0"
	seconds, _ := strconv.Atoi(offered.value(cmd.Args, "--sleep-idle-seconds")) // the server refuses what is no number
	cmd.UnloadAfter = time.Duration(seconds) * time.Second
	return cmd, nil
}

// listen chooses the private socket, unless the user gave a host or a port.
func (c *command) listen(line *commandLine) error {
	host, port := line.offered.value(line.extra, "--host"), line.offered.value(line.extra, "--port")
	if host == "" && port == "" {
		sockets, err := socketDir(c.Dir)
		if err != nil {
			return err
		}
		host = filepath.Join(sockets, serverSocket)
	}
	host = cmp.Or(host, "127.0.0.1")
	line.add("--host", host)
	if strings.HasSuffix(host, ".sock") {
		if !filepath.IsAbs(host) {
			return fmt.Errorf("--host %s in HOMECODE_MODEL_PARAMS must be a full path", host)
		}
		c.Endpoint.Socket = host
		return nil
	}
	if port == "" || port == "0" {
		var err error
		if port, err = freePort(net.JoinHostPort(host, "0")); err != nil {
			return err
		}
		line.take("--port")
		line.add("--port", port)
	}
	c.Address = net.JoinHostPort(host, port)
	if net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	c.Endpoint.URL = "http://" + net.JoinHostPort(host, port)
	return nil
}

// freePort returns the port of address if nothing listens there. For port 0 it picks one.
func freePort(address string) (string, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), nil
}

// fingerprint covers all that shapes a slot's state: the build, the weights
// and the flags, with any files that those name. It leaves out the window,
// threads and sampling, so that a saved state outlives a change in them.
func (c command) fingerprint() string {
	s := c.Settings
	stamps := []string{Engine{Server: c.Server}.identity(), stamp(s.Model)}
	for _, arg := range c.Extra {
		if filepath.IsAbs(arg) {
			stamps = append(stamps, stamp(arg))
		}
	}
	return digest(stamps, s.Model, c.Extra, s.CacheType, s.Slots, strings.Join(s.Devices, ","), s.GPULayers, s.CPUExpertLayers, s.DraftHead, s.FullWindow)
}

// commandLine collects homecode's flags beside the user's.
type commandLine struct {
	offered    options
	own, extra []string
}

// add passes a flag if the build offers it and the user has not given it.
func (l *commandLine) add(flag string, value ...any) {
	if !l.offered.has(flag) || l.offered.index(l.extra, flag) >= 0 {
		return
	}
	l.own = append(l.own, flag)
	for _, v := range value {
		l.own = append(l.own, fmt.Sprint(v))
	}
}

// addFirst passes the first spelling of a switch that the build knows.
func (l *commandLine) addFirst(spellings ...string) {
	if i := slices.IndexFunc(spellings, l.offered.has); i >= 0 {
		l.add(spellings[i])
	}
}

// take removes a flag from the user's, and returns its last value.
func (l *commandLine) take(flag string) (value string) {
	for i := l.offered.index(l.extra, flag); i >= 0 && i+1 < len(l.extra); i = l.offered.index(l.extra, flag) {
		value = cmp.Or(value, l.extra[i+1])
		l.extra = slices.Concat(l.extra[:i], l.extra[i+2:])
	}
	return value
}

func (l *commandLine) addModel(s Settings) {
	slots := max(s.Slots, 1)
	l.add("--model", s.Model)
	l.add("--ctx-size", s.Context*slots)
	// An explicit count also keeps the slots' caches apart. Sharing one can
	// abort the server on a sliding-window model.
	l.add("--parallel", slots)
	l.add("--device", cmp.Or(strings.Join(s.Devices, ","), "none"))
	l.add("--n-gpu-layers", s.GPULayers)
	if s.CPUExpertLayers > 0 {
		l.add("--n-cpu-moe", s.CPUExpertLayers)
	}
	if s.Threads > 0 {
		l.add("--threads", s.Threads)
	}
	// The server notices a cancelled request only between batches.
	if len(s.Devices) == 0 && l.offered.index(l.extra, "--ubatch-size") < 0 {
		l.add("--batch-size", 512)
	}
	l.add("--fit", "off") // the plan has fitted the model
	// A GPU allocates some memory at its first batch. That must fail while loading, when the plan can still step down.
	if len(s.Devices) == 0 {
		l.add("--no-warmup")
	}
	l.add("--jinja")
	l.add("--reasoning-preserve")
}

func (l *commandLine) addCaches(s Settings) {
	if s.CacheType != "" {
		l.add("--cache-type-k", s.CacheType)
		l.add("--cache-type-v", s.CacheType)
	}
	if s.FullWindow {
		l.add("--swa-full")
	}
	l.add("--ctx-checkpoints", Checkpoints)
	l.add("--checkpoint-min-step", 0) // else each request drops the checkpoints of the one before
	// With several slots every request names its own, and so gets nothing back
	// from RAM. A full window comes back cut short, and must then not be rewound.
	if s.FullWindow || cmp.Or(l.offered.value(l.extra, "--parallel"), strconv.Itoa(max(s.Slots, 1))) != "1" {
		l.add("--cache-ram", 0)
	} else {
		l.add("--cache-ram", s.HostCacheMiB)
	}
}

func (l *commandLine) addSampling(s Sampling) {
	if s.ReasoningEffort != "" {
		kwargs, _ := json.Marshal(map[string]string{"reasoning_effort": s.ReasoningEffort}) // strings always encode
		l.add("--chat-template-kwargs", string(kwargs))
	}
	if s != (Sampling{ReasoningEffort: s.ReasoningEffort}) {
		l.add("--temp", s.Temperature)
		l.add("--top-p", cmp.Or(s.TopP, 1))
		l.add("--top-k", s.TopK)
		l.add("--min-p", s.MinP)
	}
}

func (l *commandLine) addSpeculation(s Settings, broken []Lever) {
	if l.offered.index(l.extra, "--spec-default") >= 0 {
		return
	}
	var kinds []string
	if l.offered.hasChoice("--spec-type", "ngram-simple") && !slices.Contains(broken, speculationLever(s)) {
		kinds = append(kinds, "ngram-simple")
		if len(s.Devices) == 0 || s.CPUExpertLayers > 0 {
			// A CPU pays for every rejected token, so it drafts little, and only well into a copy.
			l.add("--spec-ngram-simple-size-n", 24)
			l.add("--spec-ngram-simple-size-m", 16)
		}
	}
	if s.DraftHead && l.offered.hasChoice("--spec-type", "draft-mtp") && !slices.Contains(broken, draftHeadLever) {
		kinds = append(kinds, "draft-mtp")
	}
	if len(kinds) > 0 {
		l.add("--spec-type", strings.Join(kinds, ","))
	}
}
