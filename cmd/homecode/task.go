package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"homecode/cmd/internal/repl"
	"homecode/tools/textfile"
)

// maxPiped is more than the largest window could take, in bytes.
const maxPiped = 8 << 20

// runTask is -p.
func (a *app) runTask(ctx context.Context, flags chatFlags) error {
	task, err := withPipedInput(ctx, flags.task)
	if err == nil {
		err = a.chat(ctx, a.lines, flags, true, func(_ *session, handler *repl.REPL) error {
			if err := flags.takeUp(ctx, handler); err != nil {
				return err
			}
			handler.Announce()
			handler.Send(ctx, task)
			return exitFor(handler.Ending())
		})
	}
	return a.endEvents(err)
}

func withPipedInput(ctx context.Context, task string) (string, error) {
	if !isTerminal(os.Stdin) {
		piped, err := readAll(ctx, io.LimitReader(os.Stdin, maxPiped+1))
		if err != nil {
			return "", fmt.Errorf("read the piped input: %w", err)
		}
		if len(piped) > maxPiped {
			return "", fmt.Errorf("the piped input is larger than %d MiB; name the file in the task instead", maxPiped>>20)
		}
		task += "\n\n" + textfile.Decode(piped)
	}
	if task = strings.TrimSpace(task); task == "" {
		return "", usagef("-p needs a task")
	}
	return task, nil
}

// readAll is io.ReadAll that an interrupt ends, since a pipe may never close.
func readAll(ctx context.Context, in io.Reader) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = io.ReadAll(in)
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
