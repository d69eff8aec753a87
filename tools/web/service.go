package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"homecode/tools"
)

const (
	maxResults  = 5
	maxQuery    = 400
	maxTitle    = 200
	defaultRest = time.Minute
)

// hit is one result of a look-up.
type hit struct{ Title, URL, Content string }

// lookupTool declares a tool that turns a query into a list of hits, each with at most snippet bytes of text.
func lookupTool(name, summary string, snippet int, find func(ctx context.Context, query string) ([]hit, error)) tools.Tool {
	plan := func(_ context.Context, args tools.Args) (tools.Action, error) {
		query := oneLine(args.Text("query"))
		if query == "" || utf8.RuneCountInString(query) > maxQuery {
			return tools.Action{}, fmt.Errorf("query must be a few words, of at most %d characters", maxQuery)
		}
		return tools.Action{Need: tools.Nothing, Target: query, Run: func(ctx context.Context) (tools.Outcome, error) {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			hits, err := find(ctx, query)
			if err != nil {
				return tools.Outcome{}, err
			}
			return tools.Outcome{Output: listHits(hits, snippet, tools.Limit(ctx))}, nil
		}}, nil
	}
	return tools.Tool{Name: name, Summary: summary, Reads: true, Params: []tools.Param{{Name: "query", Help: "a few words"}}, Plan: plan}
}

func listHits(hits []hit, snippet, limit int) string {
	if len(hits) == 0 {
		return "No results. Try fewer or other words."
	}
	hits = hits[:min(len(hits), maxResults)]
	entries := make([]string, len(hits))
	for i, found := range hits {
		heading := fmt.Sprintf("%d. %s\n%s\n", i+1, brief(found.Title, maxTitle), oneLine(found.URL))
		entries[i] = strings.TrimSpace(heading + brief(found.Content, min(snippet, limit/len(hits)-len(heading)-len("\n\n"))))
	}
	return strings.Join(entries, "\n\n")
}

// brief puts text on one line of at most limit bytes.
func brief(text string, limit int) string {
	if text = oneLine(text); len(text) <= limit {
		return text
	}
	return tools.Head(text, max(limit-len("…"), 0)) + "…"
}

// service is a JSON API that may tell its clients to rest.
type service struct {
	name string
	// advice says what a refusal means, by its HTTP status.
	advice map[int]string
	// restUntil is in Unix nanoseconds.
	restUntil atomic.Int64
}

// call sends a request, unless the service has asked for a rest, and decodes the reply.
func (s *service) call(request *http.Request, reply any) error {
	if err := s.resting(); err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return explain(s.name, err)
	}
	defer response.Body.Close()
	body, err := readBody(s.name, response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return s.refusal(response, body)
	}
	if err := json.Unmarshal(body, reply); err != nil {
		return fmt.Errorf("%s did not answer with the JSON expected; check its address, or whether this network needs a login: %w", s.name, err)
	}
	return nil
}

func (s *service) resting() error {
	if left := time.Until(time.Unix(0, s.restUntil.Load())); left > 0 {
		return fmt.Errorf("%s is limiting requests. Go on without it, or try again in %s", s.name, (left + time.Second - 1).Truncate(time.Second))
	}
	return nil
}

func (s *service) refusal(response *http.Response, body []byte) error {
	var said struct {
		Detail struct{ Error string }
		Error  struct {
			Message    string
			RetryAfter float64 `json:"retry_after_seconds"`
		}
	}
	_ = json.Unmarshal(body, &said) // The status says enough where the body has another shape.
	rest := cmp.Or(retryAfter(response.Header.Get("Retry-After")), time.Duration(said.Error.RetryAfter*float64(time.Second)))
	if rest == 0 && response.StatusCode == http.StatusTooManyRequests {
		rest = defaultRest
	}
	s.restUntil.Store(time.Now().Add(rest).UnixNano())
	problem := s.resting()
	if advice, known := s.advice[response.StatusCode]; known {
		problem = errors.New(advice)
	} else if problem == nil {
		problem = fmt.Errorf("%s answered %s", s.name, status(response))
	}
	if reason := cmp.Or(said.Detail.Error, said.Error.Message); reason != "" {
		return fmt.Errorf("%w. It said: %s", problem, oneLine(reason))
	}
	return problem
}

func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.Atoi(header)
	return time.Duration(seconds) * time.Second
}
