package tui

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"homecode/cmd/internal/tui/editor"
	"homecode/cmd/internal/tui/history"
	"homecode/cmd/internal/tui/style"
	"homecode/cmd/internal/ui"
)

const (
	promptWidth = 2
	menuHeight  = 8
)

func promptMark() string { return style.Cyan.With(style.Bold).Paint("❯ ") }

// The keys that move through history, a menu or a list.
var (
	upKey   = key.NewBinding(key.WithKeys("up", "ctrl+p"))
	downKey = key.NewBinding(key.WithKeys("down", "ctrl+n"))
)

// step returns -1 for a key that goes up, 1 for one that goes down, and else 0.
func step(pressed tea.KeyMsg) int {
	switch {
	case key.Matches(pressed, upKey):
		return -1
	case key.Matches(pressed, downKey):
		return 1
	}
	return 0
}

// prompt is the input, with its history and completion.
type prompt struct {
	editor.Editor

	path    string // of the history file; empty once it has failed
	warn    func(error)
	entries []string
	loaded  bool
	back    int           // how many entries back the text comes from
	draft   editor.Editor // the text from before history was entered
	search  *search

	menu     []ui.Completion
	selected int // -1 until the user moves into the menu
}

type search struct {
	query editor.Editor
	found int // index of the match, or -1
}

// key handles a key and reports whether it sends the text.
func (p *prompt) key(pressed tea.KeyMsg, width int, complete func(string) []ui.Completion) bool {
	if p.search != nil && p.searchKey(pressed) {
		return false
	}
	menu := p.menu
	switch name, by := pressed.String(), step(pressed); {
	case len(menu) > 0 && (by != 0 || name == "shift+tab" || name == "tab" && (p.selected >= 0 || !p.extends(menu))):
		p.cycle(by < 0 || name == "shift+tab")
	case name == "tab":
		p.complete(complete(p.BeforeCursor()))
	case name == "enter" && len(menu) > 0 && p.selected >= 0:
		p.complete(menu[p.selected : p.selected+1])
	case name == "enter":
		p.menu = nil
		return !p.Continue()
	case by != 0:
		if !p.MoveRow(by, width) {
			p.recall(-by)
		}
	case name == "ctrl+r":
		p.load()
		p.menu, p.search = nil, &search{found: -1}
	default:
		p.Key(pressed)
		p.menu, p.selected = nil, -1
		// Commands are offered as they are typed, and an open menu narrows.
		text := p.BeforeCursor()
		if word := lastWord(text); word != "" && (len(menu) > 0 || word == text && word[0] == '/') {
			p.menu = complete(text)
		}
	}
	return false
}

func (p *prompt) paste(text string) {
	if p.search != nil {
		p.search.query.Paste(text)
		p.find(len(p.entries))
		return
	}
	p.menu = nil
	p.Paste(text)
}

// dismiss closes the search or the menu, and reports whether one was open.
func (p *prompt) dismiss() bool {
	open := p.search != nil || len(p.menu) > 0
	p.search, p.menu = nil, nil
	return open
}

func lastWord(text string) string {
	return text[len(strings.TrimRightFunc(text, func(r rune) bool { return !unicode.IsSpace(r) })):]
}

func commonPrefix(menu []ui.Completion) string {
	prefix := menu[0].Word
	for _, item := range menu[1:] {
		for !strings.HasPrefix(item.Word, prefix) {
			_, size := utf8.DecodeLastRuneInString(prefix)
			prefix = prefix[:len(prefix)-size]
		}
	}
	return prefix
}

// extends reports whether Tab has something to add without a choice.
func (p *prompt) extends(menu []ui.Completion) bool {
	return len(menu) == 1 || len(commonPrefix(menu)) > len(lastWord(p.BeforeCursor()))
}

func (p *prompt) complete(menu []ui.Completion) {
	p.menu, p.selected = menu, -1
	switch {
	case len(menu) == 1:
		word := menu[0].Word
		if !strings.HasSuffix(word, "/") {
			word += " "
		}
		p.ReplaceWord(word)
		p.menu = nil
	case len(menu) > 1 && p.extends(menu):
		p.ReplaceWord(commonPrefix(menu))
	}
}

func (p *prompt) cycle(backwards bool) {
	if backwards {
		p.selected = max(p.selected, 0) + len(p.menu) - 2
	}
	p.selected = (p.selected + 1) % len(p.menu)
}

// load reads the history file when it is first needed, which start-up is spared.
func (p *prompt) load() {
	if !p.loaded && p.path != "" {
		var err error
		p.entries, err = history.Load(p.path)
		p.check(err)
	}
	p.loaded = true
}

func (p *prompt) check(err error) {
	if err != nil {
		p.path = ""
		p.warn(err)
	}
}

// remember adds a line that was sent to the history.
func (p *prompt) remember(line string) {
	p.load()
	p.entries = slices.Compact(append(p.entries, line))
	if p.path != "" {
		p.check(history.Append(p.path, line))
	}
}

func (p *prompt) recall(by int) {
	p.load()
	if back := p.back + by; back >= 0 && back <= len(p.entries) {
		p.goBack(back)
	}
}

func (p *prompt) goBack(back int) {
	if p.back == 0 {
		p.draft = p.Clone()
	}
	if p.back = back; back == 0 {
		p.Editor = p.draft
	} else {
		p.Set(p.entries[len(p.entries)-back])
	}
}

// searchKey reports whether it has used the key up.
func (p *prompt) searchKey(pressed tea.KeyMsg) bool {
	switch name := pressed.String(); name {
	case "ctrl+g":
		p.search = nil
	case "ctrl+r", "up":
		if found := p.search.found; found >= 0 {
			if p.find(found); p.search.found < 0 {
				p.search.found = found
			}
		} else {
			p.find(len(p.entries))
		}
	case "enter", "tab", "left", "right", "home", "end", "ctrl+a", "ctrl+e":
		if p.search.found >= 0 {
			p.goBack(len(p.entries) - p.search.found)
		}
		p.search = nil
		return name == "enter" || name == "tab"
	default:
		p.search.query.Key(pressed)
		p.find(len(p.entries))
	}
	return true
}

func (p *prompt) find(before int) {
	p.search.found = history.Search(p.entries, p.search.query.Text(), before)
}

func (p *prompt) view(width, height int) block {
	if p.search != nil {
		b := field(style.Cyan.Paint("search history: "), &p.search.query, width, 1)
		switch {
		case p.search.found >= 0:
			b.rows = append(b.rows, "  "+ui.OneLine(p.entries[p.search.found]))
		case !p.search.query.Empty():
			b.rows = append(b.rows, style.Grey.Paint("  no match"))
		}
		return b
	}
	b := field(promptMark(), &p.Editor, width, height)
	column := 0
	for _, item := range p.menu {
		column = max(column, ansi.StringWidth(item.Word))
	}
	b.rows = append(b.rows, list(len(p.menu), p.selected, min(menuHeight, height), func(i int, look style.Style) string {
		word := ui.OneLine(p.menu[i].Word)
		if p.menu[i].Hint == "" {
			return look.Paint(word)
		}
		return look.Paint(word) + strings.Repeat(" ", max(0, column-ansi.StringWidth(word))+2) + style.Grey.Paint(ui.OneLine(p.menu[i].Hint))
	})...)
	return b
}

// field shows an editor after a label.
func field(label string, text *editor.Editor, width, height int) block {
	indent := ansi.StringWidth(label)
	rows, cursor := text.View(max(width-indent, 4), max(height, 1))
	cursor.Column += indent
	return block{style.Hang(label, rows), cursor}
}

// list shows up to height of count items, among them the selected one.
func list(count, selected, height int, item func(i int, look style.Style) string) []string {
	var rows []string
	height = max(height, 1)
	top := max(0, min(selected-height/2, count-height))
	for i := top; i < min(top+height, count); i++ {
		if i == selected {
			rows = append(rows, style.Cyan.Paint("› ")+item(i, style.Cyan.With(style.Bold)))
		} else {
			rows = append(rows, "  "+item(i, style.None))
		}
	}
	if count > height {
		rows = append(rows, style.Grey.Paint(fmt.Sprintf("  %d–%d of %d", top+1, top+height, count)))
	}
	return rows
}
