package web

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"homecode/tools"
)

// Wikipedia allows 10 requests a minute, or 200 to a client that names a contact.
const (
	anonymousPace    = 9 * time.Second
	contactPace      = 400 * time.Millisecond
	wikipediaBurst   = 3
	wikipediaSnippet = 1000
)

// Wikipedia configures look-ups in the English Wikipedia.
type Wikipedia struct {
	// Contact, a URL or an email address, and Version go into the User-Agent.
	Contact string
	Version string
	// BaseURL replaces https://en.wikipedia.org.
	BaseURL string
}

// Tool returns the wikipedia tool, which runs unasked. It keeps count of its
// own requests, so make it once.
func (w Wikipedia) Tool() tools.Tool {
	agent, pace := userAgent(w.Version), anonymousPace
	if contact := oneLine(w.Contact); contact != "" {
		agent, pace = agent+" ("+contact+")", contactPace
	}
	api, limiter := &service{name: "Wikipedia"}, rate.NewLimiter(rate.Every(pace), wikipediaBurst)
	return lookupTool("wikipedia", "Look something up in Wikipedia.", wikipediaSnippet, func(ctx context.Context, query string) ([]hit, error) {
		if err := api.resting(); err != nil {
			return nil, err
		}
		if err := limiter.Wait(ctx); err != nil {
			return nil, fmt.Errorf("too many Wikipedia look-ups at once; try again in a minute: %w", err)
		}
		return w.ask(ctx, api, agent, query)
	})
}

type article struct {
	Index                   int
	Title, Extract, FullURL string
}

func (w Wikipedia) ask(ctx context.Context, api *service, agent, query string) ([]hit, error) {
	parameters := url.Values{
		"action": {"query"}, "format": {"json"}, "generator": {"search"}, "gsrsearch": {query}, "gsrlimit": {strconv.Itoa(maxResults)},
		"prop": {"extracts|info"}, "inprop": {"url"}, "exintro": {"1"}, "explaintext": {"1"},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, cmp.Or(w.BaseURL, "https://en.wikipedia.org")+"/w/api.php?"+parameters.Encode(), nil)
	if err != nil {
		return nil, explain(api.name, err)
	}
	request.Header.Set("User-Agent", agent)
	var reply struct {
		Error struct{ Info string }
		Query struct{ Pages map[string]article }
	}
	if err := api.call(request, &reply); err != nil {
		return nil, err
	}
	if reply.Error.Info != "" {
		return nil, fmt.Errorf("%s refused the search: %s", api.name, brief(reply.Error.Info, maxErrorText))
	}
	var hits []hit
	for _, found := range slices.SortedFunc(maps.Values(reply.Query.Pages), func(a, b article) int { return a.Index - b.Index }) {
		hits = append(hits, hit{found.Title, found.FullURL, found.Extract})
	}
	return hits, nil
}
