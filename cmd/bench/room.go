package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"homecode/cmd/bench/replay"
)

const (
	planThought = "This splits naturally into steps that can each be done and checked alone. I will put the next of them on the board, naming its file so that the coder can start at once."
	roomTask    = "Sizes like \"1,024kb\" should parse. Make that work, and mention it in the comments."
)

// roomTodos returns two changes to one file.
func roomTodos() []task {
	code := tasks()[slices.IndexFunc(tasks(), func(t task) bool { return t.name == "js-small" })]
	code.ask, code.search = "In index.js, make parse drop commas between thousands. test/commas.js should pass.", ""
	comment := code
	comment.ask = "In index.js, say in the comment on parse that commas are allowed. The tests should still pass."
	comment.from, comment.to = "Parse the string value", "value is in bytes."
	comment.old, comment.new = "the value is in bytes.", "the value is in bytes.\n * Commas may part the thousands."
	return []task{code, comment}
}

// crew plays the architect, who plans the todos and accepts the result, and the coder.
type crew struct {
	todos          []*solver
	planned, built int
	// turns names each fresh context, by the number of its first request.
	turns    map[int]string
	requests int
}

func (c *crew) next(messages []replay.Message) (reply replay.Reply, err error) {
	var turn string
	switch architect := strings.Contains(messages[0].Text, "You are the architect"); {
	case architect && c.planned < len(c.todos):
		turn, reply = "architect plans", toolCall{"todo_add", "description", c.todos[c.planned].ask}.reply("plan", planThought)
		c.planned++
	case architect:
		turn, reply = "architect reviews", replay.Reply{Step: "answer", Thought: answerThought, Answer: "That covers the task."}
	case c.built == len(c.todos):
		return reply, errors.New("the coder was given a todo too many")
	default:
		todo := c.todos[c.built]
		if turn = fmt.Sprint("coder, todo ", c.built+1); todo.file != "" {
			reply, err = todo.next(messages)
		}
		if err == nil && reply.Tool == "" {
			c.built++
			reply = toolCall{"todo_done", "id", c.built}.reply("done", answerThought)
		}
	}
	if !slices.ContainsFunc(messages, func(m replay.Message) bool { return m.Role == "assistant" }) {
		c.turns[c.requests] = turn
	}
	c.requests++
	return reply, err
}

// room measures each change of role, from the end of the reply before to the
// first token. Both roles have worked before, in another project.
func (s *side) room(ctx context.Context, _ []task) ([]sample, error) {
	earlier := crew{turns: map[int]string{}, todos: []*solver{{task: task{ask: "See whether anything is left to do."}}}}
	if _, err := s.launch(ctx, s.small, replay.Play{Script: earlier.next}, "room", "Tidy up."); err != nil {
		return nil, err
	}
	s.stop()
	todos := roomTodos()
	dir, content, err := s.pose(ctx, todos[0])
	if err == nil { // the room runs the package's own check, whose test runner is not installed
		_, err = command(ctx, dir, nil, "npm", "pkg", "set", "scripts.test="+todos[0].source.language.testCommand())
	}
	if err != nil {
		return nil, err
	}
	c := crew{turns: map[int]string{}}
	for _, todo := range todos {
		c.todos = append(c.todos, &solver{task: todo, tools: s.tools, content: content})
		content = strings.Replace(content, todo.old, todo.new, 1)
	}
	r, err := s.launch(ctx, dir, replay.Play{Script: c.next}, "room", roomTask)
	if err != nil {
		return nil, err
	}
	var samples []sample
	for i, chats := 1, r.chats(); i < len(chats); i++ {
		if turn := c.turns[i]; turn != "" {
			measured := r.since(chats[i-1].Ended).untilFirstToken()
			measured.Task = turn
			samples = append(samples, measured)
		}
	}
	last := c.todos[len(c.todos)-1]
	return samples, s.verify(ctx, last.task, dir, last.content)
}
