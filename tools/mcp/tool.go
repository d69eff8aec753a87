package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"homecode/tools"
)

const (
	maxSummary = 120
	maxHelp    = 1500
)

// declare turns a server's tool into one of ours. What the server says of its harmlessness is ignored.
func (c *client) declare(remote *sdk.Tool) tools.Tool {
	input := readSchema(remote.InputSchema)
	summary, help := splitDescription(cmp.Or(remote.Description, remote.Title))
	name := c.name + "." + remote.Name
	plan := func(_ context.Context, args tools.Args) (tools.Action, error) {
		arguments, err := encode(input.arguments(args))
		// A server may change the project, so the undo log watches all of it.
		return tools.Action{
			Need: tools.Approval, Target: arguments, Anywhere: true,
			Run: func(ctx context.Context) (tools.Outcome, error) {
				result, err := c.call(ctx, &sdk.CallToolParams{Name: remote.Name, Arguments: json.RawMessage(arguments)})
				if err != nil {
					return tools.Outcome{}, err
				}
				return tools.Outcome{Output: describeResult(result), Failed: result.IsError}, nil
			},
		}, err
	}
	return tools.Tool{Name: name, Summary: summary, Help: help, Params: input.params(), Plan: plan}
}

// splitDescription makes a summary of the first sentence, as a server's list shows one for each of its tools.
func splitDescription(description string) (summary, help string) {
	description = clip(description, maxHelp)
	if first, rest, found := strings.Cut(description, ". "); found && len(first) < maxSummary {
		return first + ".", rest
	}
	if summary = clip(description, maxSummary); summary != description {
		return summary, description
	}
	return summary, ""
}

func clip(text string, limit int) string {
	text = strings.Join(strings.Fields(text), " ")
	if head := tools.Head(text, limit); head != text {
		return head + "…"
	}
	return text
}

// encode writes JSON for people to read too, with <, > and & as they are.
func encode(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "", fmt.Errorf("encode the arguments: %w", err)
	}
	return strings.TrimSpace(text.String()), nil
}

// show is encode for a value that came from JSON, and so cannot fail.
func show(value any) string {
	text, _ := encode(value)
	return text
}

func describeResult(result *sdk.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		parts = append(parts, describeContent(content))
	}
	if len(parts) == 0 && result.StructuredContent != nil {
		return show(result.StructuredContent)
	}
	return cmp.Or(strings.Join(parts, "\n"), "(no output)")
}

func describeContent(content sdk.Content) string {
	notShown := func(kind string, data []byte) string {
		return fmt.Sprintf("[%s, %d bytes, not shown]", kind, len(data))
	}
	switch content := content.(type) {
	case *sdk.TextContent:
		return content.Text
	case *sdk.ImageContent:
		return notShown(cmp.Or(content.MIMEType, "image"), content.Data)
	case *sdk.AudioContent:
		return notShown(cmp.Or(content.MIMEType, "audio"), content.Data)
	case *sdk.ResourceLink:
		return "[link: " + clip(content.URI+" "+content.Name+" "+content.Description, maxHelp) + "]"
	case *sdk.EmbeddedResource:
		if resource := content.Resource; resource != nil && resource.Blob != nil {
			return notShown(resource.URI, resource.Blob)
		} else if resource != nil {
			return "[" + resource.URI + "]\n" + resource.Text
		}
	}
	return "[content of an unknown kind, not shown]"
}
