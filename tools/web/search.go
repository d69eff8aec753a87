package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"homecode/tools"
)

const searchSnippet = 400

// Search is the user's choice of a search service. The first that is set is used.
type Search struct {
	TavilyKey string
	// SearXNG is the base URL of an instance.
	SearXNG string
	// Keyless allows Tavily's rate-limited service for people without a key.
	Keyless bool
	// TavilyURL replaces https://api.tavily.com.
	TavilyURL string
}

// Configured reports whether there is a service to search with.
func (s Search) Configured() bool { return s.TavilyKey != "" || s.SearXNG != "" || s.Keyless }

// Tool returns web_search. It runs unasked, since choosing a service was the consent.
func (s Search) Tool() tools.Tool {
	s.TavilyKey = strings.TrimSpace(s.TavilyKey)
	const quota = "the Tavily plan's quota is used up, or the plan does not allow this. Go on without searching, and tell the user"
	tavily := &service{name: "Tavily", advice: map[int]string{
		http.StatusUnauthorized: "Tavily needs a valid key. Tell the user to check TAVILY_API_KEY, or tavily_key in config.toml",
		http.StatusForbidden:    quota, 432: quota, 433: quota,
	}}
	searxng := &service{name: "SearXNG", advice: map[int]string{
		http.StatusForbidden: "SearXNG refuses to answer in JSON. Tell the user to add json under search.formats in its settings.yml, and to restart it",
	}}
	return lookupTool("web_search", "Search the web.", searchSnippet, func(ctx context.Context, query string) ([]hit, error) {
		switch {
		case s.TavilyKey == "" && s.SearXNG != "":
			return s.askSearXNG(ctx, searxng, query)
		case s.TavilyKey != "" || s.Keyless:
			hits, err := s.askTavily(ctx, tavily, query)
			return hits, s.withoutKey(err)
		}
		return nil, errors.New("no search service is set up. Tell the user to set TAVILY_API_KEY or SEARXNG_URL")
	})
}

// withoutKey guards against a refusal that quotes the key.
func (s Search) withoutKey(err error) error {
	if err == nil || s.TavilyKey == "" || !strings.Contains(err.Error(), s.TavilyKey) {
		return err
	}
	return errors.New(strings.ReplaceAll(err.Error(), s.TavilyKey, "[key]"))
}

func (s Search) askTavily(ctx context.Context, tavily *service, query string) ([]hit, error) {
	body, err := json.Marshal(map[string]any{"query": query, "max_results": maxResults, "search_depth": "basic"})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, cmp.Or(s.TavilyURL, "https://api.tavily.com")+"/search", bytes.NewReader(body))
	if err != nil {
		return nil, explain(tavily.name, err)
	}
	request.Header.Set("Content-Type", "application/json")
	if s.TavilyKey == "" {
		request.Header.Set("X-Tavily-Access-Mode", "keyless")
	} else {
		request.Header.Set("Authorization", "Bearer "+s.TavilyKey)
	}
	var reply struct{ Results []hit }
	err = tavily.call(request, &reply)
	return reply.Results, err
}

func (s Search) askSearXNG(ctx context.Context, searxng *service, query string) ([]hit, error) {
	base := strings.TrimSuffix(strings.TrimRight(s.SearXNG, "/"), "/search")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/search?"+url.Values{"q": {query}, "format": {"json"}}.Encode(), nil)
	if err != nil {
		return nil, explain(searxng.name, err)
	}
	var reply struct {
		Results      []hit
		Unresponsive []any `json:"unresponsive_engines"`
	}
	if err := searxng.call(request, &reply); err != nil {
		return nil, err
	}
	if len(reply.Results) == 0 && len(reply.Unresponsive) > 0 {
		return nil, fmt.Errorf("SearXNG found nothing, and these of its engines failed: %s. Try again later", brief(fmt.Sprint(reply.Unresponsive...), maxErrorText))
	}
	return reply.Results, nil
}
