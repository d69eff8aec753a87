package shell

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"homecode/tools"
	"homecode/tools/shell/sandbox"
)

const timedOutNotice = "[stopped at its time limit"

// request is one run of a program.
type request struct {
	// action is what passed the gate. Without Anywhere, the program only reads.
	action tools.Action
	argv   []string
	// limit stops the program when it has passed. Without it or patient, a slow program becomes a job.
	limit    time.Duration
	patient  bool
	confined bool
}

// run executes a request, and offers what its outcome calls for: undoing a
// change to git's hooks or config, or running outside the sandbox.
func (s *Shell) run(ctx context.Context, r request) (tools.Outcome, error) {
	if !r.action.Anywhere {
		return s.execute(ctx, r)
	}
	before := s.repository().snapshot()
	outcome, err := s.execute(ctx, r)
	if err != nil {
		return outcome, err
	}
	return before.offerUndo(s.repository().snapshot(), s.options.Workspace, outcome), nil
}

func (s *Shell) execute(ctx context.Context, r request) (tools.Outcome, error) {
	if err := ctx.Err(); err != nil {
		return tools.Outcome{}, err
	}
	command, policy, err := s.prepare(r)
	if err != nil {
		return tools.Outcome{}, err
	}
	job, err := s.jobs.start(command.Cmd, r.action.Target)
	command.Release()
	if err != nil {
		return tools.Outcome{}, err
	}
	var expired <-chan time.Time
	if !r.patient {
		expired = time.After(cmp.Or(r.limit, s.options.Timeout))
	}
	select {
	case <-job.exited:
	case <-ctx.Done():
		s.jobs.stop(job)
		return tools.Outcome{Output: withNotice(job.output.take(), "[interrupted]"), Failed: true}, nil
	case <-expired:
		if r.limit == 0 {
			notice := s.jobs.keep(job, "still running after "+s.options.Timeout.String())
			return tools.Outcome{Output: withNotice(job.output.take(), notice), Running: true}, nil
		}
		s.jobs.stop(job)
		return tools.Outcome{Output: fmt.Sprintf("%s of %s]\n%s", timedOutNotice, r.limit, job.output.take()), Failed: true}, nil
	}
	outcome := s.conclude(job, r)
	if policy == nil {
		return outcome, nil
	}
	if outcome.Output = withoutFalseAlarm(outcome.Output); s.blocked(policy, r, outcome) {
		outcome = s.offerOutside(r, outcome)
	}
	return outcome, nil
}

// prepare returns the request's command, and its policy if it is confined.
func (s *Shell) prepare(r request) (sandbox.Command, sandbox.Policy, error) {
	environ := s.environ
	if !r.action.Anywhere {
		environ = s.trusted()
	}
	command := sandbox.Command{Cmd: exec.Command(r.argv[0], r.argv[1:]...)}
	var policy sandbox.Policy
	if box, unavailable := s.sandbox(); r.confined && unavailable == nil {
		policy = s.policy(!r.action.Anywhere)
		if temp := s.layout().temp; !box.CanCreate(policy, temp) {
			spare, err := s.jobs.spareTemp(temp)
			if err != nil {
				return command, nil, err
			}
			policy = append(policy, sandbox.Rule{Path: spare, Access: sandbox.Write})
			environ = environ.with("TMPDIR=" + spare)
		}
		var err error
		if command, err = box.Command(policy, r.argv); err != nil {
			return command, nil, err
		}
	}
	command.Dir = s.options.Workspace.Dir
	command.Env = environ.with("PWD=" + command.Dir)
	return command, policy, nil
}

// conclude gives the outcome of a job whose first process has exited.
func (s *Shell) conclude(job *job, r request) tools.Outcome {
	var notices []string
	switch {
	case job.settle():
		s.jobs.forget(job)
	case r.limit > 0:
		s.jobs.stop(job)
	default:
		notices = append(notices, s.jobs.keep(job, "still running in the background"))
	}
	if job.failure != nil {
		notices = append(notices, "["+job.failure.Error()+"]")
	}
	output := withNotice(job.output.take(), strings.Join(notices, "\n"))
	return tools.Outcome{Output: cmp.Or(output, "[no output]"), Failed: job.failure != nil}
}

func (s *Shell) offerOutside(r request, outcome tools.Outcome) tools.Outcome {
	outcome.Output = withNotice(outcome.Output, "[The sandbox seems to have blocked this. Commands write only in the project, "+
		"the temp folder and build caches, and cannot read credentials or change git's hooks and config. "+
		"Stay within that, or ask the user to run the command.]")
	r.confined = false
	offer := r.action
	offer.Need, offer.Parts = tools.Offer, nil
	offer.Warning = "The sandbox seems to have blocked this command. Run it again outside the sandbox, with all your rights?"
	offer.Run = func(ctx context.Context) (tools.Outcome, error) { return s.run(ctx, r) }
	outcome.Then = &offer
	return outcome
}

// withNotice puts a notice on a line of its own after an output.
func withNotice(output, notice string) string {
	if output == "" || notice == "" {
		return output + notice
	}
	return strings.TrimSuffix(output, "\n") + "\n" + notice
}
