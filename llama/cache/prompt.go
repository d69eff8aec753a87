package cache

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"homecode/llama/chat"
)

// prompt is a request, or the start of one, as the server will read it.
type prompt struct {
	text   string
	tokens []int32
}

func render(ctx context.Context, client *chat.Client, request chat.Request) (prompt, error) {
	text, err := client.Render(ctx, request)
	if err != nil {
		return prompt{}, err
	}
	tokens, err := client.Tokenize(ctx, text)
	return prompt{text, tokens}, err
}

// renderUnfinished returns the tokens with which request begins however its
// last message goes on. It renders two different endings and keeps what they
// share, which works with any template and any tokenizer.
func renderUnfinished(ctx context.Context, client *chat.Client, request chat.Request) (prompt, error) {
	var prompts [2]prompt
	var both errgroup.Group
	for i, ending := range []string{"A", "\n\n0"} {
		both.Go(func() (err error) {
			prompts[i], err = render(ctx, client, withLastText(request, last(request).Content+ending))
			return err
		})
	}
	if err := both.Wait(); err != nil {
		return prompt{}, err
	}
	return prompt{prompts[0].text, prompts[0].tokens[:commonPrefix(prompts[0].tokens, prompts[1].tokens)]}, nil
}

func last(request chat.Request) chat.Message { return request.Messages[len(request.Messages)-1] }

func withLastText(request chat.Request, text string) chat.Request {
	request.Messages = slices.Clone(request.Messages)
	request.Messages[len(request.Messages)-1].Content = text
	return request
}

// awaitingUser returns request with its first n messages, and then an empty one from the user.
func awaitingUser(request chat.Request, n int) chat.Request {
	request.Messages = slices.Concat(request.Messages[:n], []chat.Message{{Role: chat.User}})
	return request
}

// fixedPart returns request with no conversation yet.
func fixedPart(request chat.Request) chat.Request {
	if request.Messages[0].Role == chat.System {
		return awaitingUser(request, 1)
	}
	return awaitingUser(request, 0)
}

// topic is the same for requests with the same fixed prompt.
func topic(request chat.Request) string {
	fixed := fixedPart(request)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %t", fixed.Messages[0].Content, fixed.Tools, fixed.ThinkingBudget > 0))
	return fmt.Sprintf("%x", sum[:8])
}
