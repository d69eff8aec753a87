package repair_test

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"homecode/agent/repair"
	"homecode/llama/chat"
	"homecode/tools"
)

func declare(signatures ...string) []tools.Tool {
	var declared []tools.Tool
	for _, signature := range signatures {
		words := strings.Fields(signature)
		tool := tools.Tool{Name: words[0]}
		for _, word := range words[1:] {
			name, kind, _ := strings.Cut(strings.TrimSuffix(word, "?"), ":")
			tool.Params = append(tool.Params, tools.Param{Name: name, Type: tools.Type(kind), Optional: strings.HasSuffix(word, "?")})
		}
		declared = append(declared, tool)
	}
	return declared
}

func newBox() *tools.Box {
	return tools.NewBox(
		declare("read_file path symbol? start_line:integer? end_line:integer?", "edit_file path old new", "edit_symbol path symbol code",
			"write_file path content", "bash command", "grep pattern path?", "find pattern", "list_dir path"),
		declare("append_file path content", "mv source destination", "rm path", "pkg_install packages:array manager?", "set_evolve enabled:boolean"))
}

type wantedCall struct {
	Name      string
	Arguments map[string]any
}

// outcome returns a reading as the cases spell it: "nudge", "text" or the calls.
func outcome(t *testing.T, reading repair.Reading) any {
	t.Helper()
	if !reading.Usable() {
		if reading.Complaint() == "" {
			t.Error("a nudge says nothing")
		}
		return "nudge"
	}
	var calls []wantedCall
	for _, call := range reading.Calls {
		if call.Problem == "" {
			encoded, _ := json.Marshal(call.Args)
			got := wantedCall{Name: call.Tool.Name}
			if err := json.Unmarshal(encoded, &got.Arguments); err != nil {
				t.Fatal(err)
			}
			calls = append(calls, got)
		}
	}
	if calls == nil {
		return "text"
	}
	return calls
}

type sample struct {
	Kind    string
	Message struct {
		Content   string
		Reasoning string      `json:"reasoning_content"`
		Calls     []chat.Call `json:"tool_calls"`
		Finish    string      `json:"finish_reason"`
	}
	Want json.RawMessage
}

func (s sample) reply() chat.Reply {
	return chat.Reply{Message: chat.Message{Content: s.Message.Content, Reasoning: s.Message.Reasoning, Calls: s.Message.Calls}, CutOff: s.Message.Finish == "length"}
}

func samples(t testing.TB) []sample {
	t.Helper()
	data, err := os.ReadFile("testdata/toolcalls.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var all []sample
	for line := range strings.Lines(string(data)) {
		var next sample
		if err := json.Unmarshal([]byte(line), &next); err != nil {
			t.Fatal(err)
		}
		all = append(all, next)
	}
	return all
}

func expect(t *testing.T, reply chat.Reply, want string) {
	t.Helper()
	var wanted any = strings.Trim(want, `"`)
	var calls struct{ Calls []wantedCall }
	if json.Unmarshal([]byte(want), &calls) == nil {
		wanted = calls.Calls
	}
	reading := repair.Read(t.Context(), reply, newBox())
	if got := outcome(t, reading); !reflect.DeepEqual(got, wanted) {
		t.Errorf("%+v\n got %#v (%s)\nwant %#v", reply.Message, got, reading.Complaint(), wanted)
	}
}

func TestSampleReplies(t *testing.T) {
	for _, s := range samples(t) {
		t.Run(s.Kind, func(t *testing.T) { expect(t, s.reply(), string(s.Want)) })
	}
}

func one(name, arguments string) string {
	return `{"calls":[{"name":"` + name + `","arguments":` + arguments + `}]}`
}

func TestCallsWrittenAsText(t *testing.T) {
	ls := one("bash", `{"command":"ls"}`)
	call := `{"name": "bash", "arguments": {"command": "ls"}}`
	for content, want := range map[string]string{
		"I will look first.\n" + call:                                         ls,
		"Looking.<tool_call>" + call + "</tool_call>":                         ls,
		"<tool_call>[" + call + "]</tool_call>":                               ls,
		"<tool_call>\n" + call[:len(call)-1] + "\n</tool_call>":               ls,
		"plan it\n</think>\n\n" + call:                                        ls,
		`<function=bash>{"command": "ls"}</function>`:                         ls,
		`{"function": {"name": "bash", "arguments": "{\"command\":\"ls\"}"}}`: ls,
		`{"name": "bash", "command": "ls"}`:                                   ls,
		`bash(command='ls')`:                                                  ls,
		`[bash("ls")]`:                                                        ls,
		"```tool_code\nbash(command=\"ls\")\n```":                             ls,
		`<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>bash<｜tool▁sep｜>{"command":"ls"}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`:             ls,
		`<|tool_call_begin|>functions.bash:0<|tool_call_argument_begin|>{"command":"ls"}<|tool_call_end|>`:                       ls,
		"<function=grep>\n<parameter=pattern>\nx\n<parameter=path>\nsrc\n</parameter>\n</function>":                              one("grep", `{"pattern":"x","path":"src"}`),
		"<function=write_file><parameter=path>a</parameter><parameter=content>x</parameter>y</parameter></function>":             one("write_file", `{"path":"a","content":"x</parameter>y"}`),
		"<function=tool><parameter=name>mv</parameter><parameter=arguments>{\"src\":\"a\",\"dst\":\"b\"}</parameter></function>": one("mv", `{"source":"a","destination":"b"}`),

		"For example:\n" + call:                   "text",
		"It looks like this:\n<tool_call>" + call: "text",
		"> " + call:                 "text",
		"Send this:\n\n    " + call: "text",
		"Here it is:\n```\n<tool_call>" + call + "\n":  "text",
		"Models wrap calls in <tool_call> tags.":       "text",
		"Use `<tool_call>" + call + "</tool_call>`":    "text",
		call + "\nis what I would send.":               "text",
		"find(x)":                                      "text",
		"read_file(path=name)":                         "text",
		`{"name": "Ada", "parameters": {"age": 36}}`:   "text",
		"Let me run it:\n```json\n" + call + "\n```":   "nudge",
		"<tool_call>" + call + "</tool_call>\nIt ran.": "nudge",
		`<tool_call>{"command": "ls"}</tool_call>`:     "nudge",
		"<tool_call>\n<function=write_file>\n<parameter=path>\na\n</parameter>\n<parameter=content>\nhalf": "nudge",
	} {
		expect(t, chat.Reply{Message: chat.Message{Content: content}}, want)
	}
}

func TestDeliveredCalls(t *testing.T) {
	for _, c := range [][3]string{
		{"bash", `{"command": "ls",}`, one("bash", `{"command":"ls"}`)},
		{"bash", `{"command": "ls"`, one("bash", `{"command":"ls"}`)},
		{"bash", `{"command": "ls"}}`, one("bash", `{"command":"ls"}`)},
		{"bash", `{'command': 'ls'}`, one("bash", `{"command":"ls"}`)},
		{"bash", `"{\"command\":\"ls\"}"`, one("bash", `{"command":"ls"}`)},
		{"bash", `{"arguments":{"cmd":"ls"}}`, one("bash", `{"command":"ls"}`)},
		{"bash", `{"command": "echo "hi", "you""}`, one("bash", `{"command":"echo \"hi\", \"you\""}`)},
		{"bash", `{"command":["git","commit","-m","a b; c"]}`, one("bash", `{"command":"git commit -m 'a b; c'"}`)},
		{"bash", `{"command":"ls","cwd":".","timeout":5}`, one("bash", `{"command":"ls"}`)},
		{"functions.grep", `{pattern: "\d+\ud83d\ude00" "path": null}`, one("grep", `{"pattern":"\\d+😀"}`)},
		{"ReadFile", `{"path":"a","offset":10,"limit":5}`, one("read_file", `{"path":"a","start_line":10,"end_line":14}`)},
		{"raed_file", `{"path":["a"],"end_line":7.0}`, one("read_file", `{"path":"a","end_line":7}`)},
		{"edit_file", `{"path":"a","old":1.50,"new":""}`, one("edit_file", `{"path":"a","old":"1.50","new":""}`)},
		{"tool", `{"name":"pkg_install","packages":"a, b"}`, one("pkg_install", `{"packages":["a","b"]}`)},
		{"set_evolve", `{"enabled":"True"}`, one("set_evolve", `{"enabled":true}`)},
		{"tool", `{"name":"help"}`, one("help", `{}`)},
		{"tool", `{"name":"mv"}`, "nudge"},
		{"tool", `{}`, "nudge"},
		{"bash", `{"command":"rm -r *","cwd":"build"}`, "nudge"},
		{"bash", `{"command":"ls","command":"pwd"}`, "nudge"},
		{"write_file", `{"path":"a","content":"x","append":true}`, "nudge"},
		{"write_file", `{"path":"a","content":"say("hi"`, "nudge"},
		{"read_file", `{"path":"a","end_line":1`, "nudge"},
		{"read_file", `{"path":"a",`, "nudge"},
		{"read_file", `{"path":"a","start_line":"top"}`, "nudge"},
		{"delete_file", `{"path":"a"}`, "nudge"},
		{"bash", strings.Repeat(`{"a":`, 1000), "nudge"},
	} {
		expect(t, chat.Reply{Message: chat.Message{Calls: []chat.Call{{Name: c[0], Arguments: c[1]}}}}, c[2])
	}
}

// However early a call is cut, it either gives the whole call or nothing runs.
func TestNoPrefixOfACallRunsAsAnother(t *testing.T) {
	for _, s := range samples(t) {
		whole := repair.Read(t.Context(), s.reply(), newBox())
		for end := range len(s.Message.Content) {
			cut := s.reply()
			cut.Content, cut.CutOff = cut.Content[:end], true
			for i, call := range repair.Read(t.Context(), cut, newBox()).Calls {
				if call.Problem == "" && (i >= len(whole.Calls) || !reflect.DeepEqual(call.Args, whole.Calls[i].Args)) {
					t.Errorf("%s: %q runs %s %v", s.Kind, cut.Content, call.Name, call.Args)
				}
			}
		}
	}
}

func TestKeptForm(t *testing.T) {
	for _, c := range []struct{ sent, kept chat.Call }{
		{chat.Call{Name: "grep", Arguments: `{"path": "a",  "pattern": "<b>"}`}, chat.Call{Name: "grep", Arguments: `{"path": "a",  "pattern": "<b>"}`}},
		{chat.Call{Name: "search", Arguments: `{"dir":"a","query":"<b>",}`}, chat.Call{Name: "grep", Arguments: `{"path":"a","pattern":"<b>"}`}},
		{chat.Call{Name: "rm", Arguments: `{"path":"a"}`}, chat.Call{Name: "tool", Arguments: `{"name":"rm","arguments":{"path":"a"}}`}},
		{chat.Call{Name: "zap<|x|>", Arguments: `{a: 1}`}, chat.Call{Name: "zap", Arguments: `{"a":1}`}},
	} {
		c.sent.ID, c.kept.ID = "id", "id"
		reading := repair.Read(t.Context(), chat.Reply{Message: chat.Message{Calls: []chat.Call{c.sent}}}, newBox())
		if got := reading.Calls[0].Call; got != c.kept {
			t.Errorf("%v is kept as %v, want %v", c.sent, got, c.kept)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, s := range samples(f) {
		f.Add(s.Message.Content+s.Message.Reasoning, false)
		for _, call := range s.Message.Calls {
			f.Add(call.Arguments, true)
		}
	}
	f.Fuzz(func(t *testing.T, text string, asArguments bool) {
		reply := chat.Reply{Message: chat.Message{Content: text}}
		if asArguments {
			reply.Message = chat.Message{Calls: []chat.Call{{Name: "write_file", Arguments: text}}}
		}
		reading := repair.Read(t.Context(), reply, newBox())
		for _, call := range reading.Calls {
			var fields map[string]any
			if err := json.Unmarshal([]byte(call.Arguments), &fields); err != nil || call.ID == "" || call.Name == "" {
				t.Fatalf("the conversation would keep %+v: %v", call.Call, err)
			}
		}
		var sent map[string]any
		if asArguments && json.Unmarshal([]byte(text), &sent) == nil && reading.Usable() {
			if want, ok := sent["content"].(string); ok && strings.ToValidUTF8(text, "") == text && reading.Calls[0].Args["content"] != want {
				t.Fatalf("valid JSON gave %q, want %q", reading.Calls[0].Args["content"], want)
			}
		}
	})
}
