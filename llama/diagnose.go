package llama

import (
	"errors"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// ErrOutOfMemory matches a StartError that a smaller plan may cure.
var ErrOutOfMemory = errors.New("not enough memory for the model")

const shownLines = 8

// StartError says why llama-server did not come up, or does not stay up.
type StartError struct {
	// Exit is how the process ended, such as "exit status 1".
	Exit string `json:"exit"`
	// Lines are the last that it printed.
	Lines       []string `json:"lines,omitempty"`
	Cause       string   `json:"cause"`
	Fix         string   `json:"fix"`
	OutOfMemory bool     `json:"out_of_memory,omitempty"`
}

func (e *StartError) Error() string {
	text := "llama-server failed (" + e.Exit + "): " + e.Cause + ".\n" + e.Fix + "."
	if len(e.Lines) > 0 {
		text += "\nIts last lines:\n  " + strings.Join(e.Lines, "\n  ")
	}
	return text
}

// Is matches ErrOutOfMemory.
func (e *StartError) Is(target error) bool { return e.OutOfMemory && target == ErrOutOfMemory }

// symptom is a pattern in the output or exit status. Cause and fix may use its groups.
type symptom struct {
	pattern    *regexp.Regexp
	cause, fix string
}

const (
	causeUnknown = "it stopped for a reason that homecode does not know"
	fixMemory    = "Close other programs, or choose a smaller --context or model"
	causeMemory  = "there is not enough memory for this model and context"
	fixInstall   = "Run `homecode --install`"
	fixParams    = "Correct HOMECODE_MODEL_PARAMS; `llama-server --help` lists what this build takes"
)

// symptoms lists root causes before the failures that follow from them.
var symptoms = sync.OnceValue(func() []symptom {
	on := func(pattern, cause, fix string) symptom {
		return symptom{regexp.MustCompile("(?im)" + pattern), cause, fix}
	}
	const missing = `[^\s:]*: cannot open shared object`
	return []symptom{
		on(`version .(GLIBC|GLIBCXX|CXXABI)_([\d.]+). not found`, "this build of llama.cpp needs $1 $2, which is newer than this system's",
			"Run `HOMECODE_ENGINE_SOURCE=conda homecode --install`, or upgrade the system"),
		on(`libgomp`+missing+`|CPU backend is not loaded|no backends are loaded|no CPU backend found`, "the OpenMP library libgomp is missing",
			"Install it: `sudo apt install libgomp1` or `sudo dnf install libgomp`"),
		on(`(libssl|libcrypto)`+missing, "OpenSSL's library $1 is missing", "Install it: `sudo apt install libssl3` or `sudo dnf install openssl-libs`"),
		on(`libvulkan`+missing+`|ErrorIncompatibleDriver|ErrorInitializationFailed`, "no working Vulkan driver is installed",
			"Install your GPU's driver: `sudo apt install libvulkan1 mesa-vulkan-drivers`, or NVIDIA's own"),
		on(`CUDA driver version is insufficient|no kernel image is available`, "the NVIDIA driver does not run this CUDA build",
			"Upgrade the driver, or run `homecode --install` for another build"),
		on(`([^\s:]+): cannot open shared object|Library not loaded: (\S+)`, "the library $1$2 is missing", "Install it, or run `homecode --install`"),
		on(`error: invalid argument: (\S+)`, "this build has no flag $1", fixParams),
		on(`invalid device: (\S+)`, "this build does not see the GPU $1", "Check the GPU's driver with `homecode doctor`, then run `homecode --install`"),
		on(`error while handling argument "([^"]+)": (.*)`, "the flag $1 was refused: $2", fixParams),
		on(`out of memory|OutOf(?:Device|Host)Memory|(?:failed|unable) to allocate|cannot allocate memory|insufficient memory|bad_alloc`,
			causeMemory, fixMemory),
		on(`unknown (?:model architecture|pre-tokenizer type): '([^']*)'|invalid ggml type|GGUF file is version`,
			"the model is newer than this llama.cpp", fixInstall+" to upgrade it"),
		on(`not within the file bounds|failed to read (?:key-value pairs|tensor|header|magic)|invalid magic`, "the model file is damaged or incomplete",
			"Remove it with `homecode models rm` and download it again"),
		on(`failed to open GGUF file '([^']*)'`, "the model file $1 cannot be opened", "Check the path, or fetch the model with `homecode models pull`"),
		on(`no space left on device|disk quota exceeded`, "the disk is full", "Free some space; homecode's cache folder is safe to delete"),
		on(`couldn't bind|address already in use`, "its address is in use", "Give another --port in HOMECODE_MODEL_PARAMS, or none"),
		on(`^signal: illegal instruction`, "this build uses instructions that the CPU lacks", fixInstall+" for another build"),
		on(`^fork/exec (.*)`, "it cannot be run: $1", fixInstall+", or correct HOMECODE_LLAMA_SERVER"),
		// The kernel ends a process that outgrows memory without a word.
		on(`^signal: killed`, causeMemory, fixMemory),
	}
})

// diagnose names the cause of a failure from how the process ended and what it printed.
func diagnose(exit error, output string) *StartError {
	failure := &StartError{
		Exit:  "exit status 0",
		Lines: lastLines(output),
		Cause: causeUnknown,
		Fix:   "See `homecode server logs`; `homecode --install` upgrades llama.cpp",
	}
	if exit != nil {
		failure.Exit = exit.Error()
	}
	evidence := output + "\n" + failure.Exit
	for _, s := range symptoms() {
		if match := s.pattern.FindStringSubmatchIndex(evidence); match != nil {
			failure.Cause = printable(string(s.pattern.ExpandString(nil, s.cause, evidence, match)))
			failure.Fix = s.fix
			failure.OutOfMemory = s.cause == causeMemory
			break
		}
	}
	return failure
}

func lastLines(output string) []string {
	var lines []string
	for line := range strings.Lines(output) {
		if line = printable(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines[max(0, len(lines)-shownLines):]
}

// printable keeps text from a model file from steering the terminal.
func printable(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || unicode.IsControl(r) }), " ")
}
