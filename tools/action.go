package tools

import "context"

// Action is a checked call that has not run yet.
type Action struct {
	Need Need
	// Target is the exact thing acted on: a path from the project's root, a
	// whole command line or a URL. A grant for "this exact target" stores it.
	Target string
	// Parts is set for a command: one entry for each part that needs approval.
	// Grants cover the command when they cover every part.
	Parts []Part
	// Diff shows a change to files, in unified format.
	Diff string
	// Warning is shown with the question, or is the reason for Forbidden.
	Warning string
	// Paths lists the absolute paths that Run may change, for the undo log. A
	// folder stands for all that is in it.
	Paths []string
	// Anywhere means that Run may also change any other file of the project.
	Anywhere bool
	Run      func(ctx context.Context) (Outcome, error)
}

// Part is one simple command within a command line.
type Part struct {
	// Words is the command that would really run, wrappers removed. A grant
	// covers it when the grant's words are a prefix of these.
	Words []string
	// Key is what "always" grants: the program and its subcommand, as in
	// "go test". It is empty where no prefix could be granted safely, and then
	// no prefix covers the part.
	Key string
}

// Need says what must happen before an action runs.
type Need int

// The zero Need asks, so that an action that forgets to say is safe.
const (
	// Approval takes a yes or a grant.
	Approval Need = iota
	// Nothing runs unasked.
	Nothing
	// FreshApproval takes a yes whatever was granted, unless permissions are bypassed.
	FreshApproval
	// Offer runs only if a person at the terminal says yes. It suits Outcome.Then:
	// without a yes, the outcome before it stands.
	Offer
	// Never is on the deny list.
	Never
)

// Outcome is what running an action gave. An error from Run is the same as a
// failed outcome with the error's text.
type Outcome struct {
	Output string
	Failed bool
	// Running means that a command goes on as a job, so its exit status is not known.
	Running bool
	// Then continues the call with another action, which passes the gate too.
	// When it runs, its outcome replaces this one.
	Then *Action
}

// Status is how a call ended.
type Status string

// The ways in which a call can end.
const (
	OK        Status = "ok"
	Failed    Status = "failed"
	Declined  Status = "declined"
	Forbidden Status = "forbidden"
)

// Result is the one answer that every call gets.
type Result struct {
	Status Status
	Output string
	// Diff shows what a call that ran has changed, where its action could say.
	Diff string
	// Changed lists the absolute paths of the project's files that the call changed.
	Changed []string
	// Running is the last Outcome's.
	Running bool
	// Unattended means that the call was declined because nobody could be asked.
	Unattended bool
}

// Answer returns an action that needs no approval and gives the text.
func Answer(text string) Action {
	return Action{Need: Nothing, Run: func(context.Context) (Outcome, error) { return Outcome{Output: text}, nil }}
}

// Question asks the user whether an action may run.
type Question struct {
	Tool    string
	Target  string
	Diff    string
	Warning string
	// Always describes what "always" would grant, such as "edit_file" or
	// "go test". When it is empty, that answer is not on offer.
	Always string
	// Exact means that "always for this exact target" is on offer.
	Exact bool
	// Grants would let the action run unasked. There are none where only a yes will do.
	Grants []Grant
	// Optional means that the action is an Offer.
	Optional bool
}

// Verdict is the user's answer to a Question. The zero value is a plain no.
type Verdict struct {
	Choice Choice
	// Reason goes to the model with a no.
	Reason string
}

// Choice is one of the answers to a Question.
type Choice int

// The answers to a Question.
const (
	No Choice = iota
	Yes
	AlwaysTool
	AlwaysTarget
)

// Journal is the undo log.
type Journal interface {
	// Record runs change, logs what it did to paths (and, with anywhere, to the
	// rest of the project) and returns the absolute paths that changed. If the
	// state before cannot be saved, change does not run.
	Record(ctx context.Context, paths []string, anywhere bool, change func()) (changed []string, err error)
	// Uncovered returns those of the paths whose content a Record with
	// anywhere could not bring back, because they are ignored or huge.
	Uncovered(paths []string) []string
}
