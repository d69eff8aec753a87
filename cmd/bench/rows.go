package main

import (
	"context"
	"errors"
	"slices"

	"homecode/cmd/bench/replay"
	"homecode/llama/chat"
)

// row is one way of measuring a side. It starts with no server running.
type row struct {
	name string
	// ofTasks means that it does the chosen tasks, and byTask that the sides take turns at each.
	ofTasks, byTask bool
	// without lists the sides that the row says nothing about.
	without []string
	measure func(s *side, ctx context.Context, tasks []task) ([]sample, error)
}

func rows() []row {
	return []row{
		{name: "launch", measure: (*side).firstToken},
		{name: "cold", ofTasks: true, byTask: true, measure: (*side).solve},
		{name: "warm", ofTasks: true, measure: (*side).solveWarm},
		{name: "resume", measure: (*side).resume},
		{name: "follow-up", measure: (*side).followUp},
		{name: "api-edit", without: []string{piTuned}, measure: (*side).editOverAPI},
		{name: "api-launch", without: []string{piTuned}, measure: (*side).firstRequest},
		{name: "room", without: []string{pi, piTuned}, measure: (*side).room},
	}
}

// greet launches the agent in the small project.
func (s *side) greet(ctx context.Context, free bool, args ...string) (run, error) {
	return s.launch(ctx, s.small, replay.Play{Script: talk, Free: free}, append(args, "-p", greeting)...)
}

func (s *side) serveAndWait(ctx context.Context) error {
	if err := s.serve(ctx); err != nil {
		return err
	}
	return s.proxy.AwaitLoad(ctx)
}

// serveUnlessOwn starts pi's server, and leaves homecode to start its own.
func (s *side) serveUnlessOwn(ctx context.Context) error {
	if s.name == homecode {
		return nil
	}
	return s.serveAndWait(ctx)
}

// untilFirstToken launches the agent with a question.
func (s *side) untilFirstToken(ctx context.Context, dir string, args ...string) ([]sample, error) {
	r, err := s.launch(ctx, dir, replay.Play{Script: talk}, append(args, "-p", question)...)
	if err != nil {
		return nil, err
	}
	return []sample{r.untilFirstToken()}, nil
}

func (s *side) firstToken(ctx context.Context, _ []task) ([]sample, error) {
	return s.untilFirstToken(ctx, s.small)
}

func (s *side) solve(ctx context.Context, tasks []task) (samples []sample, err error) {
	for _, t := range tasks {
		dir, content, err := s.pose(ctx, t)
		if err != nil {
			return nil, err
		}
		play := replay.Play{Script: (&solver{task: t, tools: s.tools, content: content}).next}
		if s.detach && s.name == homecode {
			play.Rewrite = withoutAttachments(t.ask)
		}
		r, err := s.launch(ctx, dir, play, "-p", t.ask)
		if err == nil {
			err = s.verify(ctx, t, dir, content)
		}
		if err != nil {
			return nil, errors.Join(errors.New(t.name), err)
		}
		measured := r.whole()
		measured.Task = t.name
		samples = append(samples, measured)
	}
	return samples, nil
}

// solveWarm does each task once, on a server that has answered this agent in another project.
func (s *side) solveWarm(ctx context.Context, tasks []task) ([]sample, error) {
	var keep []string
	if s.name == homecode {
		keep = []string{"--keep"}
	}
	if err := s.serveUnlessOwn(ctx); err != nil {
		return nil, err
	}
	if _, err := s.greet(ctx, false, keep...); err != nil {
		return nil, err
	}
	samples, err := s.solve(ctx, tasks)
	if err == nil && slices.ContainsFunc(samples, func(m sample) bool { return m.Load > 0 }) {
		err = errors.New("the server did not stay running")
	}
	return samples, err
}

func (s *side) resume(ctx context.Context, _ []task) ([]sample, error) {
	source, stops := tour()
	dir, err := s.checkout(ctx, source, nil)
	if err := errors.Join(err, s.serveUnlessOwn(ctx)); err != nil {
		return nil, err
	}
	var messages []string
	for _, stop := range stops {
		messages = append(messages, stop.ask)
	}
	// Nothing of pi's server outlives it, so it need not read the conversation the first time.
	if _, err := s.converse(ctx, dir, replay.Play{Script: guide(s.tools, stops), Free: s.name != homecode}, messages...); err != nil {
		return nil, err
	}
	s.stop()
	return s.untilFirstToken(ctx, dir, "--continue")
}

// followUp comes after a turn with a tool call, whose rendering a new message may change.
func (s *side) followUp(ctx context.Context, _ []task) ([]sample, error) {
	dir, err := s.checkout(ctx, smallProject(), nil)
	if err := errors.Join(err, s.serveUnlessOwn(ctx)); err != nil {
		return nil, err
	}
	script := guide(s.tools, []tourStop{{question, "package.json", 1, 30}})
	r, err := s.converse(ctx, dir, replay.Play{Script: script}, question, followUp)
	if err != nil {
		return nil, err
	}
	measured := r.untilFirstToken()
	if s.name == homecode { // its server has gone with it
		err = s.serveAndWait(ctx)
	}
	if err == nil {
		measured.MessageTokens, err = s.count(ctx, followUp)
	}
	return []sample{measured}, err
}

func (s *side) count(ctx context.Context, text string) (int, error) {
	var tokenized struct{ Tokens []int }
	client := chat.New(chat.Endpoint{URL: s.url})
	err := client.Post(ctx, "/tokenize", map[string]string{"content": text}, &tokenized)
	return len(tokenized.Tokens), err
}

func (s *side) editOverAPI(ctx context.Context, _ []task) ([]sample, error) {
	if err := s.serveAndWait(ctx); err != nil {
		return nil, err
	}
	return s.solve(ctx, slices.DeleteFunc(tasks(), func(t task) bool { return t.name != editTask }))
}

// firstRequest takes several launches, since they are short, after one that fills the agent's own caches.
func (s *side) firstRequest(ctx context.Context, _ []task) (samples []sample, err error) {
	const launches = 5
	if err := s.serveAndWait(ctx); err != nil {
		return nil, err
	}
	for range launches + 1 {
		r, err := s.greet(ctx, true)
		if err != nil {
			return nil, err
		}
		samples = append(samples, r.untilFirstRequest())
	}
	return samples[1:], nil
}
