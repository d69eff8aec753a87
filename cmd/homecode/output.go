package main

import (
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"homecode/agent"
	"homecode/cmd/internal/ui"
)

// print gives a command's result: the value under --json, else the text.
func (a *app) print(value any, text string) error {
	if a.json {
		return a.lines.Encode(value)
	}
	a.lines.Print(ui.Plain, text)
	return nil
}

// endEvents gives a run that stopped before its first turn the event that ends every stream.
func (a *app) endEvents(err error) error {
	if !a.json || err == nil || errors.As(err, new(exitStatus)) || isUsage(err) {
		return err
	}
	done := agent.Stopped(err)
	a.lines.Show(done)
	return exitFor(done.Reason)
}

// table aligns rows in columns.
func table(rows [][]string) string {
	var text strings.Builder
	writer := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(writer, strings.Join(row, "\t"))
	}
	_ = writer.Flush() // a Builder never fails
	return text.String()
}

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}
