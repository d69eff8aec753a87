package chat

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// DefaultWindow stands in for a context size that the server does not tell.
const DefaultWindow = 8192

const describeTimeout = 10 * time.Second

// Info describes a server and its model.
type Info struct {
	Kind Kind `json:"kind"`
	// Model is the endpoint's model, else the one that the server has loaded, else its first.
	Model  string   `json:"model"`
	Models []string `json:"models"`
	// Window is the context size really loaded, or zero if the server does not tell.
	Window int `json:"window"`
	// NoToolTemplate means that the server will not show tools to this model. See Flatten.
	NoToolTemplate bool `json:"no_tool_template"`
	// ToolTrained is the template's word where the server gives it, else a guess from the name.
	ToolTrained bool `json:"tool_trained"`
}

type modelList struct {
	Data []struct {
		ID          string
		OwnedBy     string `json:"owned_by"`
		MaxModelLen int    `json:"max_model_len"`
	}
}

type llamaProps struct {
	Settings *struct {
		Window int `json:"n_ctx"`
	} `json:"default_generation_settings"`
	Caps struct {
		Tools *bool `json:"supports_tools"`
	} `json:"chat_template_caps"`
}

// Describe finds out what kind of server this is and what it has loaded.
// Its errors tell a user what is wrong with the address or the key.
func (c *Client) Describe(ctx context.Context) (Info, error) {
	if err := c.checkAddress(); err != nil {
		return Info{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	var models modelList
	err := c.Get(ctx, "/v1/models", &models)
	// A server without a model list may still chat.
	if err != nil && status(err) != http.StatusNotFound {
		return Info{}, c.explain(err)
	}
	info := Info{Kind: Generic, Model: c.endpoint.Model}
	for _, model := range models.Data {
		if strings.Contains(strings.ToLower(model.ID), "embed") {
			continue
		}
		info.Models = append(info.Models, model.ID)
		if model.OwnedBy == "vllm" {
			info.Kind = VLLM
		}
		if model.ID == info.Model || info.Model == "" && len(info.Models) == 1 {
			info.Window = model.MaxModelLen
		}
	}
	var supportsTools *bool
	if info.Kind == Generic {
		// llama-server lists its models without a key, so only this shows a wrong one.
		supportsTools, err = c.describeLlama(ctx, &info)
		if err != nil && len(models.Data) > 0 && models.Data[0].OwnedBy == "llamacpp" && (errors.Is(err, ErrDropped) || status(err) == http.StatusUnauthorized) {
			return Info{}, c.explain(err)
		}
	}
	for _, describe := range []func(context.Context, *Info) *bool{c.describeOllama, c.describeLMStudio} {
		if info.Kind == Generic {
			supportsTools = describe(ctx, &info)
		}
	}
	info.chooseModel("")
	info.ToolTrained = toolTrainedName().MatchString(info.Model)
	if supportsTools != nil {
		info.ToolTrained = *supportsTools
		info.NoToolTemplate = !*supportsTools && info.Kind != LMStudio // which prompts such models itself
	}
	return info, nil
}

// SameModel reports whether a name means a listed model. Ollama ignores case and adds ":latest".
func SameModel(listed, name string) bool {
	return strings.EqualFold(listed, name) || strings.EqualFold(listed, name+":latest")
}

// chooseModel settles on a model if none was asked for, preferring the loaded one.
func (i *Info) chooseModel(loaded string) {
	if i.Model == "" {
		i.Model = loaded
	}
	if i.Model == "" && len(i.Models) > 0 {
		i.Model = i.Models[0]
	}
}

// Each of the next three sets info's Kind if the server is of that kind, and
// returns whether the model supports tools, if the server says.

func (c *Client) describeLlama(ctx context.Context, info *Info) (*bool, error) {
	path := "/props"
	if len(info.Models) > 1 && info.Model != "" { // a router describes one model at a time
		path += "?model=" + url.QueryEscape(info.Model)
	}
	var props llamaProps
	if err := c.Get(ctx, path, &props); err != nil || props.Settings == nil {
		return nil, err
	}
	info.Kind, info.Window = LlamaServer, props.Settings.Window
	return props.Caps.Tools, nil
}

func (c *Client) describeOllama(ctx context.Context, info *Info) *bool {
	var running struct {
		Models *[]struct {
			Name   string
			Window int `json:"context_length"`
		}
	}
	if c.Get(ctx, "/api/ps", &running) != nil || running.Models == nil {
		return nil
	}
	info.Kind = Ollama
	for _, model := range *running.Models {
		if slices.Contains(info.Models, model.Name) { // not an embedding model
			info.chooseModel(model.Name)
		}
		if SameModel(model.Name, info.Model) {
			info.Window = model.Window
		}
	}
	info.chooseModel("")
	var shown struct{ Capabilities []string }
	if c.Post(ctx, "/api/show", map[string]string{"model": info.Model}, &shown) != nil || shown.Capabilities == nil {
		return nil
	}
	return new(slices.Contains(shown.Capabilities, "tools"))
}

func (c *Client) describeLMStudio(ctx context.Context, info *Info) *bool {
	var listed struct {
		Models *[]struct {
			Key, Type string
			Loaded    []struct {
				ID     string
				Config struct {
					Window int `json:"context_length"`
				}
			} `json:"loaded_instances"`
			Capabilities struct {
				Tools *bool `json:"trained_for_tool_use"`
			}
		}
	}
	if c.Get(ctx, "/api/v1/models", &listed) != nil || listed.Models == nil {
		return nil
	}
	info.Kind = LMStudio
	var supportsTools *bool
	for _, model := range *listed.Models {
		chosen := model.Key == info.Model
		for _, instance := range model.Loaded {
			if model.Type != "embedding" {
				info.chooseModel(instance.ID)
			}
			if chosen = model.Key == info.Model || instance.ID == info.Model; chosen {
				info.Window = instance.Config.Window
				break
			}
		}
		if chosen {
			supportsTools = model.Capabilities.Tools
		}
	}
	return supportsTools
}

var toolTrainedName = sync.OnceValue(func() *regexp.Regexp {
	const gap = `[-_ :]?`
	return regexp.MustCompile(`(?i)` + strings.Join([]string{
		`qwen` + gap + `(2\.5|[3-9]([^0-9b]|$))`, `qwq`, `gemma` + gap + `[3-9]([^0-9b]|$)`, `llama` + gap + `(3\.[1-9]|[4-9]([^0-9b]|$))`,
		`mistral` + gap + `small` + gap + `([3-9]|24b)`, `devstral`, `gpt` + gap + `oss`, `(dolphin|hermes)` + gap + `[3-9]`,
		`ornith`, `mellum` + gap + `[2-9]`, `glm` + gap + `(4\.[5-9]|[5-9])`,
	}, "|"))
})
