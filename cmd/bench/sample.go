package main

import (
	"slices"
	"time"

	"homecode/cmd/bench/replay"
)

// sample is one measured run. Times are in seconds.
type sample struct {
	Row  string `json:"row"`
	Task string `json:"task,omitempty"`
	Side string `json:"side"`

	// Seconds is the sum of the seven times that follow.
	Seconds    float64 `json:"seconds"`
	Load       float64 `json:"load"`
	Prompt     float64 `json:"prompt"`
	Generation float64 `json:"generation"`
	// Cache is saving and restoring, Replay the benchmark's own work, and Exit all after the answer.
	Cache  float64 `json:"cache"`
	Replay float64 `json:"replay"`
	Exit   float64 `json:"exit"`
	// Rest is the agent's start, its tools, and whatever else remains.
	Rest float64 `json:"rest"`

	// Read includes what was read ahead, but not in the Cancelled requests, of which the server gives no account.
	Read      int `json:"read"`
	Cancelled int `json:"cancelled,omitempty"`
	// Cached is the part of the first request that did not have to be read.
	Cached    int `json:"cached"`
	Generated int `json:"generated"`
	Drafted   int `json:"drafted"`
	Accepted  int `json:"accepted"`

	Steps         []string `json:"steps"`
	FirstTokens   int      `json:"first_request_tokens"`
	FirstBytes    int      `json:"first_request_bytes"`
	MessageTokens int      `json:"message_tokens,omitempty"`
	PeakMB        float64  `json:"peak_mb,omitempty"`
}

// whole measures a run up to the agent's exit.
func (r run) whole() sample {
	chats := r.chats()
	answered := chats[len(chats)-1].Ended
	m := r.until(answered)
	m.Exit = max(0, r.ended.Sub(answered).Seconds())
	m.Seconds += m.Exit
	return m
}

func (r run) untilFirstToken() sample {
	r.exchanges = slices.Clone(r.exchanges)
	first := &r.exchanges[slices.IndexFunc(r.exchanges, func(e replay.Exchange) bool { return e.Kind == replay.Chat })]
	first.Generated, first.GenerationMS, first.Drafted, first.Accepted = 1, 0, 0, 0
	return r.until(first.FirstToken)
}

func (r run) untilFirstRequest() sample { return r.until(r.chats()[0].Began) }

// until adds up the exchanges that began before a moment.
func (r run) until(end time.Time) sample {
	first := r.chats()[0]
	m := sample{
		Seconds: end.Sub(r.began).Seconds(), Load: r.loaded.Sub(r.began).Seconds(), PeakMB: float64(r.peakBytes) / 1e6,
		FirstTokens: first.Read + first.Cached, FirstBytes: first.Bytes, Cached: first.Cached,
	}
	for _, e := range r.exchanges {
		if !e.Began.Before(end) {
			continue
		}
		m.Read, m.Prompt, m.Replay = m.Read+e.Read, m.Prompt+e.PromptMS/1000, m.Replay+e.Overhead.Seconds()
		switch {
		case e.Cancelled:
			m.Cancelled++
		case e.Kind == replay.SaveOrRestore:
			m.Cache += e.Ended.Sub(e.Began).Seconds()
		case e.Kind == replay.Prefill && e.Began.Before(first.Began):
			m.Cached = max(0, m.Cached-e.Read)
		case e.Kind == replay.Chat:
			m.Steps, m.Generation = append(m.Steps, e.Step), m.Generation+e.GenerationMS/1000
			m.Generated, m.Drafted, m.Accepted = m.Generated+e.Generated, m.Drafted+e.Drafted, m.Accepted+e.Accepted
		}
	}
	m.Rest = m.Seconds - m.Load - m.Prompt - m.Generation - m.Cache - m.Replay
	return m
}
