package eval

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"homecode/tools"
	"homecode/tools/shell"
)

const resultVersion = 1

// Solver works on a prompt in a site until it is done or ctx is. An error means
// that it had no fair try, and stops the evaluation.
type Solver func(ctx context.Context, site Site, prompt string, transcript io.Writer) (Attempt, error)

// Cost is what an agent used. Tokens are zero where they are not known.
type Cost struct {
	Seconds          float64 `json:"seconds"`
	PromptTokens     int     `json:"prompt_tokens"`
	CachedTokens     int     `json:"cached_tokens"`
	CompletionTokens int     `json:"completion_tokens"`
	// Fired counts how often each mechanism acted.
	Fired map[string]int `json:"fired,omitempty"`
}

// Attempt is what an agent did.
type Attempt struct {
	Cost
	Answer string `json:"-"`
	Ending string `json:"ending,omitempty"`
}

// Result is one run of one task, as it is stored.
type Result struct {
	Version int    `json:"version"`
	Task    string `json:"task"`
	Run     int    `json:"run"`
	Passed  bool   `json:"passed"`
	Skipped bool   `json:"skipped,omitempty"`
	// Why says why it failed or was skipped.
	Why string `json:"why,omitempty"`
	Attempt
	Transcript string `json:"transcript,omitempty"`
	// Resumed marks a result of an earlier evaluation.
	Resumed bool `json:"resumed,omitempty"`
}

// Runner runs tasks through one agent, one at a time.
type Runner struct {
	Solve Solver
	// Shell is how commands run. Each site fills in its own folders.
	Shell     shell.Options
	Installed func(program string) bool
	// TimeLimit is how long the agent has for a task. Its work is judged even if time runs out.
	TimeLimit time.Duration
	// Store is where results are kept. Setting is plain data that holds all else that they depend on.
	Store   string
	Setting any

	// unprepared holds why a preparation failed, so that it is not waited for again.
	unprepared map[string]string
}

// Folder returns where the results and transcripts of this setting are.
func (r *Runner) Folder() string {
	return filepath.Join(r.Store, digest([]any{r.Setting, r.TimeLimit, r.Shell.Sandbox}))
}

func (r *Runner) stem(task Task, run int) string {
	return filepath.Join(r.Folder(), fmt.Sprintf("%s.%s.%d", strings.ReplaceAll(task.Name, "/", "-"), digest(task), run))
}

// Forget drops the stored results of a task's first runs.
func (r *Runner) Forget(task Task, runs int) error {
	for run := 1; run <= runs; run++ {
		if _, err := stored(r.stem(task, run) + ".json"); errors.Is(err, errNewer) {
			return err
		}
		if err := os.Remove(r.stem(task, run) + ".json"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Run returns the result of a task's numbered run: the stored one, or else a new one, which it stores.
func (r *Runner) Run(ctx context.Context, task Task, run int) (Result, error) {
	stem := r.stem(task, run)
	if result, err := stored(stem + ".json"); !errors.Is(err, fs.ErrNotExist) {
		return result, err
	}
	var transcript bytes.Buffer
	result, err := r.attempt(ctx, task, &transcript)
	result.Version, result.Task, result.Run = resultVersion, task.Name, run
	if err != nil || result.Skipped {
		return result, err
	}
	result.Transcript = stem + ".txt"
	data, err := json.Marshal(result)
	if err = errors.Join(err, os.MkdirAll(r.Folder(), 0o700), renameio.WriteFile(result.Transcript, transcript.Bytes(), 0o600)); err == nil {
		err = renameio.WriteFile(stem+".json", data, 0o600)
	}
	if err != nil {
		return result, fmt.Errorf("store the result: %w", err)
	}
	return result, nil
}

var errNewer = errors.New("it needs a newer homecode")

func stored(file string) (Result, error) {
	result := Result{Resumed: true}
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &result)
	}
	if result.Version > resultVersion {
		err = errNewer
	}
	if err != nil {
		return Result{}, fmt.Errorf("read %s: %w", file, err)
	}
	return result, nil
}

func (r *Runner) attempt(ctx context.Context, task Task, transcript io.Writer) (Result, error) {
	site, err := r.newSite(task)
	if err != nil {
		return Result{}, err
	}
	defer site.remove()
	if lack, err := r.prepare(ctx, task, site); lack != "" || err != nil {
		return Result{Skipped: true, Why: lack}, err
	}
	fmt.Fprintf(transcript, "## Prompt\n%s\n\n", task.Prompt)
	limited, stop := context.WithTimeout(ctx, r.TimeLimit)
	defer stop()
	started := time.Now()
	attempt, err := r.Solve(limited, site, task.Prompt, transcript)
	if err := errors.Join(ctx.Err(), err); err != nil {
		return Result{}, err
	}
	if attempt.Seconds = time.Since(started).Round(time.Millisecond).Seconds(); limited.Err() != nil {
		attempt.Ending = "out of time"
	}
	judged, err := r.judge(ctx, task, site.Workspace.Project, attempt.Answer)
	fmt.Fprintf(transcript, "## Verdict\nEnding: %s. Solved: %t. %s\n%s\n", attempt.Ending, judged.why == "", judged.why, judged.output)
	return Result{Passed: judged.why == "", Why: judged.why, Attempt: attempt}, err
}

// prepare lays the project out, or says what this machine lacks for it.
func (r *Runner) prepare(ctx context.Context, task Task, site Site) (lack string, err error) {
	for _, program := range task.programs() {
		if !r.Installed(program) {
			return program + " is not installed", nil
		}
	}
	if err := task.Project.Write(site.Workspace.Project); err != nil || task.Prepare == "" {
		return "", err
	}
	if r.unprepared == nil {
		r.unprepared = map[string]string{}
	}
	if r.unprepared[task.Prepare] == "" {
		var outcome tools.Outcome
		if outcome, err = site.run(ctx, task.Prepare, checkLimit); outcome.Failed {
			r.unprepared[task.Prepare] = fmt.Sprintf("`%s` fails: %s", task.Prepare, tools.Bound(outcome.Output, 300))
		}
	}
	return r.unprepared[task.Prepare], err
}
