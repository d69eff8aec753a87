package lisa

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"homecode/agent"
	"homecode/agent/history"
	"homecode/llama/chat"
	"homecode/tools"
	"homecode/tools/web"
)

// line shows a text as it grows.
type line struct {
	emit  func(Event)
	kind  Kind
	label string
	shown string
}

func (l *Lisa) line(kind Kind, label string) *line {
	return &line{emit: l.emit, kind: kind, label: label}
}

// grow shows what a text adds to the line.
func (o *line) grow(text string) {
	if rest, ok := strings.CutPrefix(strings.TrimSpace(text), o.shown); ok && rest != "" {
		if o.shown == "" {
			o.emit(Event{Kind: o.kind, Text: o.label, More: true})
		}
		o.emit(Event{Kind: o.kind, Text: rest, More: true})
		o.shown += rest
	}
}

func (o *line) end() {
	if o.shown != "" {
		o.emit(Event{Kind: o.kind})
	}
	o.shown = ""
}

// outing is what the tools need to know of the turn in progress, and what they note of it.
type outing struct {
	origin string
	// goal is the question that she is thinking about, if any.
	goal string
	// lookedUp is the subject of her last look-up, until she stores a conclusion.
	lookedUp string
}

// turn runs the agent loop, and returns her answer, which is empty if she reached none.
func (l *Lisa) turn(ctx context.Context, out *line, earlier []history.Entry, input agent.Input) (string, error) {
	system, err := l.system()
	if err != nil {
		return "", err
	}
	a := agent.Agent{
		Backend: l.options.Backend, System: system, Tools: l.box, Gate: &tools.Gate{}, History: &history.Conversation{},
		Think: l.options.Think, Temperature: new(temperature), Conclude: true,
		MaxSteps: thinkSteps, MaxTokens: passTokens + l.options.Think, Background: true,
	}
	prompt := paragraphs(input.Context, input.Text)
	if l.talking {
		prompt = "" // "Hello" may well answer "Hello"
		a.MaxSteps, a.MaxTokens, a.Background = gatherSteps+1, replyTokens+l.options.Think, false
	}
	a.Emit = l.watch(out, prompt)
	for _, entry := range earlier {
		if err := a.History.Add(entry); err != nil {
			return "", err
		}
	}
	switch ending := a.Turn(ctx, input); ending.Reason {
	case agent.Finished:
		return ownWords(ending.Answer, prompt), nil
	case agent.Interrupted:
		return "", ctx.Err()
	case agent.Error:
		return "", errors.New(ending.Detail)
	}
	return "", nil
}

var strayCall = pattern(`(?m)\{\s*"name"\s*:.*"arguments".*$`)

// ownWords drops from a reply the calls that never ran, and the lines that only copy the prompt.
func ownWords(reply, prompt string) string {
	var kept strings.Builder
	for line := range strings.Lines(strayCall().ReplaceAllString(reply, "")) {
		if trimmed := strings.TrimSpace(line); trimmed == "" || !strings.Contains("\n"+prompt, "\n"+trimmed) {
			kept.WriteString(line)
		}
	}
	return strings.TrimSpace(kept.String())
}

// watch shows a turn as it happens.
func (l *Lisa) watch(out *line, prompt string) func(agent.Event) {
	var streamed, subject string
	return func(event agent.Event) {
		switch event := event.(type) {
		case agent.Delta:
			streamed += event.Text
			out.grow(ownWords(streamed[:strings.IndexAny(streamed+"{", "{<`[")], prompt)) // what follows may turn out to be a call
			return
		case agent.Usage:
			return
		case agent.Text:
			text := ownWords(event.Text, prompt)
			if !strings.HasPrefix(text, out.shown) {
				out.end()
			}
			out.grow(text)
		}
		streamed = ""
		out.end()
		switch event := event.(type) {
		case agent.ToolCall:
			subject = clip(event.Subject, questionWords)
			l.say(ToolUse, strings.TrimSpace(event.Name+" "+subject))
		case agent.ToolResult:
			l.noteResult(event, subject)
		}
	}
}

func (l *Lisa) noteResult(result agent.ToolResult, subject string) {
	switch {
	case result.Status == tools.OK && l.isLookup(result.Name):
		l.outing.lookedUp = subject
	case result.Status == tools.OK:
	case web.Offline(result.Output):
		l.offlineUntil = l.now().Add(offlineFor)
		l.say(Notice, "There is no network. Lisa goes on without it.")
	default:
		l.say(ToolUse, "  "+clip(result.Output, questionWords))
	}
}

// object returns the schema of an object with these properties, all required.
func object(properties ...string) json.RawMessage {
	names := make([]string, len(properties))
	for i, property := range properties {
		names[i], _, _ = strings.Cut(property, ":")
	}
	return fmt.Appendf(nil, `{"type":"object","properties":{%s},"required":[%s],"additionalProperties":false}`,
		strings.Join(properties, ","), strings.Join(names, ","))
}

// once gets one answer of a fixed shape. It carries her tools, unusable, so that the cached prompt still fits.
func (l *Lisa) once(ctx context.Context, prompt string, schema json.RawMessage, words int, emit func(chat.Delta)) (chat.Reply, error) {
	system, err := l.system()
	if err != nil {
		return chat.Reply{}, err
	}
	request := chat.Request{
		Messages: []chat.Message{{Role: chat.System, Content: system}, {Role: chat.User, Content: prompt}},
		Tools:    l.box.Schemas(), Choice: chat.NoCalls, MaxTokens: 2*words + 30, Temperature: new(temperature), Background: !l.talking,
	}
	if l.noSchemas {
		return l.options.Backend.Chat(ctx, request, emit)
	}
	constrained := request
	constrained.Schema = schema
	reply, err := l.options.Backend.Chat(ctx, constrained, emit)
	if refused, ok := errors.AsType[*chat.ServerError](err); ok && refused.Status == http.StatusBadRequest {
		reply, err = l.options.Backend.Chat(ctx, request, emit)
		l.noSchemas = err == nil
	}
	return reply, err
}

// decide reads one decision into verdict, which stays as it is if the reply has another shape.
func (l *Lisa) decide(ctx context.Context, prompt string, schema json.RawMessage, verdict any) error {
	reply, err := l.once(ctx, prompt, schema, memoryWords, func(chat.Delta) {})
	if start := strings.IndexByte(reply.Content, '{'); start >= 0 {
		_ = json.NewDecoder(strings.NewReader(reply.Content[start:])).Decode(verdict)
	}
	return err
}

// write gets a text of so many words at most, and shows it on out, if set, as it comes.
func (l *Lisa) write(ctx context.Context, out *line, prompt, key string, words int) (string, error) {
	if out == nil {
		out = &line{emit: func(Event) {}}
	}
	defer out.end()
	var streamed string
	prompt += fmt.Sprintf(` Reply as {%q: "..."}.`, key)
	reply, err := l.once(ctx, prompt, object(fmt.Sprintf(`%q:{"type":"string"}`, key)), words, func(delta chat.Delta) {
		streamed += delta.Text
		if text := unwrap(streamed, key); len(strings.Fields(text)) <= words {
			out.grow(text)
		}
	})
	if err != nil {
		return "", err
	}
	text := unwrap(reply.Content, key)
	if reply.CutOff {
		text = wholeSentences(text)
	}
	if text = clip(text, words); strings.Trim(text, ".… ") == "" {
		return "", nil
	}
	if out.grow(text); len(out.shown) > len(text) {
		out.grow(out.shown + "…")
	}
	return worthKeeping(text), nil
}

// unwrap returns the string under key in a reply that may be unfinished. A reply that is not JSON is itself the text.
func unwrap(reply, key string) string {
	if reply = strings.TrimSpace(reply); !strings.HasPrefix(reply, "{") && !strings.HasPrefix(reply, "`") {
		return reply
	}
	_, rest, _ := strings.Cut(reply, `"`+key+`"`)
	rest = strings.ReplaceAll(strings.TrimLeft(rest, ": \n\t"), "\n", " ")
	// The second try leaves out an escape that is only half there.
	for _, candidate := range []string{rest, rest[:max(strings.LastIndexByte(rest, '\\'), 0)]} {
		var text string
		if json.NewDecoder(strings.NewReader(candidate+`"`)).Decode(&text) == nil {
			return text
		}
	}
	return ""
}
