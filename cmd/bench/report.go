package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// results is what the JSON file holds.
type results struct {
	Setup   setup    `json:"setup"`
	Samples []sample `json:"samples"`
}

// setup says what was measured. pi's figures carry over only where Shared is the same.
type setup struct {
	Shared struct {
		CPU    string `json:"cpu"`
		Model  string `json:"model"`
		Engine string `json:"engine"`
		Flags  string `json:"flags"`
		Window int    `json:"context"`
		Pi     string `json:"pi"`
	} `json:"shared"`
	Homecode string `json:"homecode"`
	// Levers lists what was changed from homecode's defaults.
	Levers      string   `json:"levers,omitempty"`
	ServerFlags []string `json:"homecode_server_flags"`
	Reused      string   `json:"pi_reused_from,omitempty"`
}

// measure is a line of the summary. Its target is a ratio to pi, a limit, or neither.
type measure struct {
	name, row, format string
	value             func(sample) float64
	ratio, limit      float64
}

func measures() []measure {
	seconds := func(m sample) float64 { return m.Seconds }
	read := func(m sample) float64 { return float64(m.Read) }
	memory := func(m sample) float64 { return m.PeakMB }
	return []measure{
		{"Launch to first token, second launch", "launch", "%.2f s", seconds, 5, 0},
		{"Whole task, from launch", "cold", "%.2f s", seconds, 3, 0},
		{"Whole task, server warm", "warm", "%.2f s", seconds, 2, 0},
		{"Resuming 8k tokens, to first token", "resume", "%.2f s", seconds, 10, 0},
		{"Tokens read after Enter, beyond the message", "follow-up", "%.0f", func(m sample) float64 { return float64(max(0, m.Read-m.MessageTokens)) }, 0, 32},
		{"First request, tokens as rendered", "launch", "%.0f", func(m sample) float64 { return float64(m.FirstTokens) }, 0, 750},
		{"First request, bytes", "launch", "%.0f", func(m sample) float64 { return float64(m.FirstBytes) }, 0, 3400},
		{"Prompt tokens for one edit, `--api`", "api-edit", "%.0f", read, 2.3, 0},
		{"Launch to first request, `--api`", "api-launch", "%.3f s", seconds, 24, 0},
		{"Peak memory at the first request", "api-launch", "%.1f MB", memory, 0, 32},
		{"Peak memory in one edit", "api-edit", "%.1f MB", memory, 0, 32},
		{"Tokens read at a change of role", "room", "%.0f", read, 0, 0},
	}
}

// medians returns, for each task of a row and side, the run in the middle by value.
func (r results) medians(row, side string, value func(sample) float64) map[string]sample {
	runs := map[string][]sample{}
	for _, m := range r.Samples {
		if m.Row == row && m.Side == side {
			runs[m.Task] = append(runs[m.Task], m)
		}
	}
	middle := map[string]sample{}
	for task, all := range runs {
		slices.SortFunc(all, func(a, b sample) int { return cmp.Compare(value(a), value(b)) })
		middle[task] = all[len(all)/2]
	}
	return middle
}

// figure is the geometric mean over tasks, or NaN if the side was not measured.
func (r results) figure(m measure, side string) float64 {
	var sum float64
	middle := r.medians(m.row, side, m.value)
	for _, run := range middle {
		sum += math.Log(m.value(run))
	}
	return math.Exp(sum / float64(len(middle)))
}

func cell(format string, value float64) string {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return ""
	}
	return fmt.Sprintf(format, value)
}

func (r results) markdown(w io.Writer) {
	s := r.Setup.Shared
	fmt.Fprintf(w, "Scripted replay: homecode %s and pi %s; %s on llama.cpp %s; %s.\n", r.Setup.Homecode, s.Pi, s.Model, s.Engine, s.CPU)
	if r.Setup.Levers != "" {
		fmt.Fprintf(w, "Changed from homecode's defaults: %s.\n", r.Setup.Levers)
	}
	if r.Setup.Reused != "" {
		fmt.Fprintf(w, "pi's figures are from an earlier run, %s.\n", r.Setup.Reused)
	}
	r.summary(w)
	r.details(w)
}

func heading(w io.Writer, columns ...string) {
	fmt.Fprintf(w, "\n| %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
}

func (r results) summary(w io.Writer) {
	heading(w, "Measure", homecode, pi, "Ratio", "pi on homecode's flags", "Ratio", "Target")
	for _, m := range measures() {
		own, stock, tuned := r.figure(m, homecode), r.figure(m, pi), r.figure(m, piTuned)
		if math.IsNaN(own) && math.IsNaN(stock) && math.IsNaN(tuned) {
			continue
		}
		target, margin := fmt.Sprintf("%g×", m.ratio), stock/own-m.ratio
		if m.limit > 0 {
			target, margin = "≤ "+cell(m.format, m.limit), m.limit-math.Round(own*10)/10
		} else if m.ratio == 0 {
			target = ""
		}
		if margin < 0 {
			target += ", missed"
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s | %s | %s |\n", m.name,
			cell(m.format, own), cell(m.format, stock), cell("%.2f×", stock/own), cell(m.format, tuned), cell("%.2f×", tuned/own), target)
	}
}

func (r results) details(w io.Writer) {
	heading(w, "Row", "Side", "Seconds", "Load", "Prompt", "Generation", "Cache files", "Replay", "Exit", "Tools and rest",
		"Read", "Cached", "Generated", "Drafts kept", "Steps")
	names := []string{""}
	for _, m := range r.Samples {
		if !slices.Contains(names, m.Task) {
			names = append(names, m.Task)
		}
	}
	for _, row := range rows() {
		for _, task := range names {
			for _, side := range []string{homecode, pi, piTuned} {
				if m, found := r.medians(row.name, side, func(m sample) float64 { return m.Seconds })[task]; found {
					fmt.Fprintln(w, m.line())
				}
			}
		}
	}
}

func (m sample) line() string {
	read := fmt.Sprint(m.Read)
	if m.Cancelled > 0 {
		read += "+" // and some of a prefill that was cut off
	}
	return fmt.Sprintf("| %s | %s | %.2f | %.2f | %.2f | %.2f | %.2f | %.2f | %.2f | %.2f | %s | %d | %d | %d/%d | %s |",
		strings.TrimSpace(m.Row+" "+m.Task), m.Side, m.Seconds, m.Load, m.Prompt, m.Generation, m.Cache, m.Replay, m.Exit, m.Rest,
		read, m.Cached, m.Generated, m.Accepted, m.Drafted, strings.Join(m.Steps, " "))
}
