package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"homecode/cmd/bench/replay"
)

// Both agents think the same at the same kind of step, about 40 tokens of it.
// No two thoughts are alike, so that speculation gains nothing from them.
const (
	searchThought  = "The request does not say which file this lives in, so I should search the project for the definition first. Once I know where it is, I can look at the code around it."
	readThought    = "Before changing anything I need to see how this is written at the moment. Guessing at the text would make the edit fail, so let me open the source and check the details."
	symbolThought  = "That gives me only the layout of a fairly long module, without any bodies. One entry in the list is clearly the relevant one, so I will ask for just that part next."
	editThought    = "Now the cause is plain to see, and a small change in one place is enough. I will keep the existing style, leave everything else alone, and replace only those few lines."
	testThought    = "The replacement went in without complaint. It would be careless to report success before running the tests, since they will show whether it works and whether something else broke along the way."
	answerThought  = "Everything passes, including the case that was asked about. Nothing remains to be done here, so I can finish with a short summary of what changed and how it behaves from now on."
	talkingThought = "This is a general question that needs no tools and no changes to any file. A brief and direct reply will serve best, and they can ask for more detail if they want it."
	talkingAnswer  = "That takes only a step or two. Tell me when you want to go ahead, and I will make the change and run the tests."
)

// A hit beyond farLine shows that a file is long, so either agent reads only a window around it.
const (
	farLine      = 100
	windowBefore = 10
	windowLines  = 60
)

// toolCall is a tool's name, and the names and values of its arguments in turn.
type toolCall []any

func (c toolCall) reply(step, thought string) replay.Reply {
	return replay.Reply{Step: step, Thought: thought, Tool: c[0].(string), Arguments: string(jsonObject(c[1:]...))}
}

// jsonObject keeps its keys in order, as a model writes them.
func jsonObject(pairs ...any) json.RawMessage {
	var members []string
	for pair := range slices.Chunk(pairs, 2) {
		value, _ := json.Marshal(pair[1]) // text, numbers and JSON always encode
		members = append(members, fmt.Sprintf("%q:%s", pair[0], value))
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

// toolkit is how an agent's own tools do each step.
type toolkit struct {
	search func(pattern string) toolCall
	read   func(path string) toolCall
	lines  func(path string, first, last int) toolCall
	edit   func(path, old, replacement string) toolCall
	// symbol is nil for an agent that gives no outlines.
	symbol func(path, name string) toolCall
}

func homecodeTools() toolkit {
	return toolkit{
		search: func(pattern string) toolCall { return toolCall{"grep", "pattern", pattern} },
		read:   func(path string) toolCall { return toolCall{"read_file", "path", path} },
		symbol: func(path, name string) toolCall { return toolCall{"read_file", "path", path, "symbol", name} },
		lines: func(path string, first, last int) toolCall {
			return toolCall{"read_file", "path", path, "start_line", first, "end_line", last}
		},
		edit: func(path, old, replacement string) toolCall {
			return toolCall{"edit_file", "path", path, "old", old, "new", replacement}
		},
	}
}

func piTools() toolkit {
	return toolkit{
		search: func(pattern string) toolCall {
			return toolCall{"bash", "command", fmt.Sprintf("grep -rnI %q .", pattern)}
		},
		read: func(path string) toolCall { return toolCall{"read", "path", path} },
		lines: func(path string, first, last int) toolCall {
			return toolCall{"read", "path", path, "offset", first, "limit", last - first + 1}
		},
		edit: func(path, old, replacement string) toolCall {
			return toolCall{"edit", "path", path, "edits", []json.RawMessage{jsonObject("oldText", old, "newText", replacement)}}
		},
	}
}

// solver does a task with an agent's tools. It chooses each step by what the request shows.
type solver struct {
	task
	tools toolkit
	// content is the file before the change.
	content string
	taken   []string
}

func (s *solver) next(messages []replay.Message) (replay.Reply, error) {
	reply, err := s.choose(messages)
	if err != nil {
		return reply, fmt.Errorf("after %v: %w; the last message was:\n%s", s.taken, err, messages[len(messages)-1].Text)
	}
	s.taken = append(s.taken, reply.Step)
	return reply, nil
}

func (s *solver) took(step string) bool { return slices.Contains(s.taken, step) }

func (s *solver) choose(messages []replay.Message) (replay.Reply, error) {
	shown := func(text string) bool {
		return slices.ContainsFunc(messages, func(m replay.Message) bool { return m.Role != "assistant" && strings.Contains(m.Text, text) })
	}
	last, line := messages[len(messages)-1].Text, s.hitLine()
	switch {
	case s.took("answer"):
		return replay.Reply{}, errors.New("the agent went on after the answer")
	case s.took("test") && !regexp.MustCompile(s.source.language.passed()).MatchString(last):
		return replay.Reply{}, errors.New("the agent did not see the tests pass")
	case s.took("test"):
		return replay.Reply{Step: "answer", Thought: answerThought, Answer: s.answer}, nil
	case s.took("edit"):
		return toolCall{"bash", "command", s.source.language.testCommand()}.reply("test", testThought), nil
	case shown(s.code()):
		return s.tools.edit(s.file, s.old, s.new).reply("edit", editThought), nil
	case s.tools.symbol != nil && !s.took("symbol") && strings.Contains(last, "[outline of ") && strings.Contains(last, s.shortSymbol()):
		return s.tools.symbol(s.file, s.symbol).reply("symbol", symbolThought), nil
	case s.took("read") || s.took("symbol"):
		return replay.Reply{}, errors.New("the agent was not shown the code to change")
	case s.search != "" && !s.took("search"):
		return s.tools.search(s.search).reply("search", searchThought), nil
	case s.search != "" && (!strings.Contains(last, s.file) || !strings.Contains(last, fmt.Sprintf("%d:", line))):
		return replay.Reply{}, errors.New("the search did not find the code")
	case s.search != "" && line > farLine:
		return s.tools.lines(s.file, line-windowBefore, line-windowBefore+windowLines-1).reply("read", readThought), nil
	}
	return s.tools.read(s.file).reply("read", readThought), nil
}

// code returns what an agent has to see. If the file lacks it, that is a text that no request holds.
func (s *solver) code() string {
	_, rest, _ := strings.Cut(s.content, s.from)
	between, _, _ := strings.Cut(rest, s.to)
	return s.from + between + s.to
}

func (s *solver) hitLine() int {
	before, _, _ := strings.Cut(s.content, s.search)
	return strings.Count(before, "\n") + 1
}

func (s *solver) shortSymbol() string { return s.symbol[strings.LastIndex(s.symbol, ".")+1:] }

// talk answers without tools.
func talk([]replay.Message) (replay.Reply, error) {
	return replay.Reply{Step: "answer", Thought: talkingThought, Answer: talkingAnswer}, nil
}

// guide reads the lines of the stop that was asked about, and then answers.
func guide(tools toolkit, stops []tourStop) replay.Script {
	return func(messages []replay.Message) (replay.Reply, error) {
		last := messages[len(messages)-1]
		for _, stop := range stops {
			if last.Role == "user" && strings.Contains(last.Text, stop.ask) {
				return tools.lines(stop.file, stop.first, stop.last).reply("read", readThought), nil
			}
		}
		return talk(messages)
	}
}

// withoutAttachments takes out of a message what homecode attached before or after ask.
func withoutAttachments(ask string) func(string) string {
	return func(message string) string {
		before, attached, _ := strings.Cut(message, "Already read for you:\n")
		if at := strings.LastIndex(attached, ask); at >= 0 {
			return before + attached[at:]
		}
		return strings.TrimSpace(before)
	}
}
