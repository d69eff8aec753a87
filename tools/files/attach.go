package files

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"homecode/tools"
	"homecode/tools/code"
	"homecode/tools/walk"
)

const (
	maxAttachable = 512 << 10
	// tinyFile is the size in bytes up to which a file costs hardly more than a symbol of it.
	tinyFile      = 600
	attachHeading = "Already read for you:\n"
)

// Attachments is the files and symbols that a message names.
type Attachments struct {
	// Text goes to the model with the message. It is empty when nothing is attached.
	Text string
	// Names says what is attached, for a notice, such as "main.go" or "main.go: Run".
	Names []string

	set   *Set
	views []view
}

// Sent marks the attachments as read. Call it when the message goes to the model.
func (a Attachments) Sent() {
	for _, shown := range a.views {
		a.set.markSeen(shown)
	}
}

// subject is a file that a message is about.
type subject struct {
	parsed
	// named means that the message names the file itself.
	named  bool
	wanted []code.Symbol
}

// Attach reads what a message names or describes, in the order of first mention
// and within budgetBytes, leaving out what the model has already. It changes
// nothing, so it may be called on drafts.
func (s *Set) Attach(ctx context.Context, message string, budgetBytes int) Attachments {
	attached := Attachments{set: s}
	for _, about := range s.subjects(ctx, message) {
		for _, choice := range s.choices(ctx, about) {
			if s.knows(choice.view) {
				break
			}
			text := choice.headed()
			if attached.Text == "" {
				text = attachHeading + text
			}
			if len(attached.Text)+len(text) <= budgetBytes {
				attached.Text += text
				attached.Names, attached.views = append(attached.Names, choice.label), append(attached.views, choice.view)
				break
			}
		}
	}
	return attached
}

// choice is one way to attach a subject.
type choice struct {
	view
	label string
}

func (c choice) headed() string {
	return fmt.Sprintf("--- %s\n%s\n", c.label, strings.TrimSuffix(c.text, "\n"))
}

// choices lists the ways to attach a subject, the best first.
func (s *Set) choices(ctx context.Context, about *subject) []choice {
	var all []choice
	name, total := s.name(about.abs), countLines(about.content)
	short := total <= maxWholeLines && len(about.content) <= pageRoom(ctx)
	if about.named && (short || len(about.symbols()) == 0) || len(about.content) <= tinyFile {
		if shown, err := viewFile(ctx, about.version); err == nil {
			all = append(all, choice{shown, name})
		}
	}
	if len(about.wanted) > 0 {
		var names []string
		for _, symbol := range about.wanted {
			names = append(names, symbol.Name)
		}
		if shown, err := viewSymbols(ctx, about.version, about.symbols(), about.wanted); err == nil {
			all = append(all, choice{shown, name + ": " + strings.Join(names, ", ")})
		}
	}
	if about.named && len(about.symbols()) > 0 {
		all = append(all, choice{viewOutline(ctx, about.version, about.symbols(), total), name})
	}
	return all
}

// subjects finds the files that a message is about. A symbol is sought in the
// named files, and only then in the whole project. If the message names none, its words decide.
func (s *Set) subjects(ctx context.Context, message string) []*subject {
	all := mentions(message)
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	project := sync.OnceValue(func() []string { return s.projectFiles(ctx) })

	files := make([]parsed, len(all))
	var named []parsed
	for i, m := range all {
		if file, found := s.namedFile(m.path, project); found {
			at := slices.IndexFunc(named, func(other parsed) bool { return other.abs == file.abs })
			if at < 0 {
				at, named = len(named), append(named, parse(file))
			}
			files[i], all[i].symbol = named[at], ""
		}
	}
	found := locate(ctx, all, named, project)

	var subjects []*subject
	subjectFor := func(file parsed) *subject {
		if at := slices.IndexFunc(subjects, func(other *subject) bool { return other.abs == file.abs }); at >= 0 {
			return subjects[at]
		}
		subjects = append(subjects, &subject{parsed: file})
		return subjects[len(subjects)-1]
	}
	for i, m := range all {
		if files[i].abs != "" {
			about := subjectFor(files[i])
			about.named = true
			about.wantLine(m.line)
		}
		for _, d := range found[m.symbol] {
			if s.attachable(d.file.abs) {
				subjectFor(d.file).want(d.symbol)
			}
		}
	}
	if !slices.ContainsFunc(subjects, func(about *subject) bool { return len(about.wanted) > 0 }) {
		for _, d := range s.described(ctx, message, named, project) {
			subjectFor(d.file).want(d.symbol)
		}
	}
	return subjects
}

// locate finds the definitions of the mentioned symbols, by name.
func locate(ctx context.Context, all []mention, named []parsed, project func() []string) map[string][]definition {
	found := map[string][]definition{}
	var elsewhere []string
	for _, m := range all {
		if m.symbol == "" {
			continue
		}
		found[m.symbol] = definitions(context.WithoutCancel(ctx), named, m.symbol)
		if len(found[m.symbol]) == 0 && !m.weak && !slices.Contains(elsewhere, m.symbol) {
			elsewhere = append(elsewhere, m.symbol)
		}
	}
	if len(elsewhere) > 0 {
		candidates := defining(ctx, project(), elsewhere)
		for _, name := range elsewhere {
			found[name] = definitions(ctx, candidates[name], name)
		}
	}
	return found
}

// want adds a symbol. Of a class and its member, the member is what is meant.
func (about *subject) want(symbol code.Symbol) {
	holds := func(outer, inner code.Symbol) bool { return outer.Start <= inner.Start && inner.End <= outer.End }
	if !slices.ContainsFunc(about.wanted, func(other code.Symbol) bool { return holds(symbol, other) }) {
		about.wanted = append(slices.DeleteFunc(about.wanted, func(other code.Symbol) bool { return holds(other, symbol) }), symbol)
	}
}

// wantLine adds the innermost symbol around a line.
func (about *subject) wantLine(line int) {
	if line == 0 {
		return
	}
	for _, symbol := range slices.Backward(about.symbols()) {
		if symbol.StartLine <= line && line <= symbol.EndLine {
			about.want(symbol)
			return
		}
	}
}

// namedFile loads the file that a path means: from the working folder, from the
// project's root, or as the ending of just one of the project's paths.
func (s *Set) namedFile(path string, project func() []string) (file version, found bool) {
	if checkPath(path) != nil || holdsCredentials(path) {
		return file, false
	}
	abs := s.ws.Abs(path)
	if !tools.Exists(abs) && !filepath.IsAbs(path) {
		abs = tools.Real(filepath.Join(s.ws.Project, path))
	}
	if !tools.Exists(abs) && strings.ContainsAny(path, "./") {
		matches := slices.DeleteFunc(slices.Clone(project()), func(other string) bool { return !strings.HasSuffix(other, "/"+path) })
		if len(matches) == 1 {
			abs = matches[0]
		}
	}
	if !tools.Exists(abs) || !s.attachable(abs) {
		return file, false
	}
	file, err := load(abs, maxAttachable)
	return file, err == nil
}

func (s *Set) attachable(abs string) bool {
	rel, inside := strings.CutPrefix(abs, strings.TrimSuffix(s.ws.Project, "/")+"/")
	return inside && !s.ws.IsSecret(abs) && !holdsCredentials(rel) && !walk.Project(s.ws).Ignores(rel)
}
