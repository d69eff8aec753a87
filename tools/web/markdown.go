package web

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// markdown converts a page's main content. The parser refuses nesting beyond 512 elements.
func markdown(ctx context.Context, source string, address *url.URL) (string, error) {
	document, err := html.Parse(strings.NewReader(source))
	if err != nil {
		return "", fmt.Errorf("read the HTML of %s: %w", address, err)
	}
	title := ""
	if titles := named(document, atom.Title); len(titles) > 0 && titles[0].Namespace == "" {
		title = oneLine(dom.CollectText(titles[0]))
	}
	if bases := named(document, atom.Base); len(bases) > 0 {
		if declared, err := address.Parse(attribute(bases[0], "href")); err == nil {
			address = declared
		}
	}
	if growth(document, len(address.String()), 0) > maxGrowth {
		return "", fmt.Errorf("the tables, lists and links of this page would add over %d MiB as Markdown. Look for a simpler page", maxGrowth>>20)
	}
	tidy(document, address, false)
	content := mainContent(document)
	hasHeading := len(named(content, atom.H1)) > 0
	text, err := convert(ctx, content)
	if err != nil {
		return "", fmt.Errorf("convert %s to Markdown: %w", address, err)
	}
	if title != "" && text != "" && !hasHeading {
		text = "# " + title + "\n\n" + text
	}
	return text, nil
}

// convert stops rendering when the context ends, since some shapes of page take very long.
func convert(ctx context.Context, content *html.Node) (string, error) {
	conversion := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled), converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(commonmark.WithListEndComment(false),
			commonmark.WithLinkEmptyHrefBehavior(commonmark.LinkBehaviorSkip), commonmark.WithLinkEmptyContentBehavior(commonmark.LinkBehaviorSkip)),
		strikethrough.NewStrikethroughPlugin(),
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal),
			table.WithNewlineBehavior(table.NewlineBehaviorPreserve), table.WithHeaderPromotion(true))))
	conversion.Register.Renderer(func(converter.Context, converter.Writer, *html.Node) converter.RenderStatus {
		if ctx.Err() != nil {
			return converter.RenderSuccess
		}
		return converter.RenderTryNext
	}, 0)
	// The base plugin writes < and > as entities, so they pass it disguised as noncharacters.
	conversion.Register.TextTransformer(replacing("<", "\uFDD0", ">", "\uFDD1"), converter.PriorityEarly)
	conversion.Register.TextTransformer(replacing("\uFDD0", "<", "\uFDD1", ">"), converter.PriorityLate)
	text, err := conversion.ConvertNode(content)
	if err != nil {
		return "", err
	}
	return string(text), ctx.Err()
}

func replacing(pairs ...string) converter.HandleTextTransformFunc {
	replacer := strings.NewReplacer(pairs...)
	return func(_ converter.Context, text string) string { return replacer.Replace(text) }
}

func attribute(node *html.Node, name string) string { return dom.GetAttributeOr(node, name, "") }

func named(root *html.Node, name atom.Atom) []*html.Node {
	return dom.FindAllNodes(root, func(node *html.Node) bool { return node.DataAtom == name })
}

func isMain(node *html.Node) bool {
	return node.DataAtom == atom.Main || attribute(node, "role") == "main"
}

// mainContent returns the part that the page marks as its content, else all of it.
func mainContent(document *html.Node) *html.Node {
	if mains := dom.FindAllNodes(document, isMain); len(mains) > 0 && textSize(mains[0]) > 0 {
		return mains[0]
	}
	if articles := named(document, atom.Article); len(articles) == 1 && 2*textSize(articles[0]) > textSize(document) {
		return articles[0]
	}
	return document
}

func textSize(node *html.Node) int { return len(oneLine(dom.CollectText(node))) }

// tidy removes what is not for reading, and makes links absolute and brief.
func tidy(parent *html.Node, address *url.URL, inContent bool) {
	for _, node := range dom.AllChildElements(parent) {
		if isClutter(node, inContent) {
			parent.RemoveChild(node)
			continue
		}
		tidy(node, address, inContent || isMain(node) || node.DataAtom == atom.Article || node.DataAtom == atom.Section)
		switch node.DataAtom {
		case atom.A:
			node.Attr = []html.Attribute{{Key: "href", Val: linkTarget(address, attribute(node, "href"))}}
		case atom.Img:
			dom.ReplaceNode(node, &html.Node{Type: html.TextNode, Data: attribute(node, "alt")})
		case atom.Td, atom.Th:
			node.Attr = slices.DeleteFunc(node.Attr, func(a html.Attribute) bool { return strings.HasSuffix(a.Key, "span") && span(a.Val) == 1 })
		}
	}
}

func isClutter(node *html.Node, inContent bool) bool {
	switch node.DataAtom {
	case atom.Head, atom.Script, atom.Style, atom.Noscript, atom.Template, atom.Nav, atom.Svg, atom.Select, atom.Dialog:
		return true
	case atom.Header, atom.Footer, atom.Aside:
		if !inContent && len(named(node, atom.H1)) == 0 {
			return true
		}
	case atom.A:
		if strings.HasPrefix(attribute(node, "href"), "#") && strings.Trim(dom.CollectText(node), "¶§#🔗\u200b \n") == "" {
			return true
		}
	case atom.Html, atom.Body:
		return false
	}
	// Hidden tabs often hold the same example in another language.
	_, hidden := dom.GetAttribute(node, "hidden")
	role := attribute(node, "role")
	return hidden && role != "tabpanel" || slices.Contains([]string{"navigation", "banner", "contentinfo", "search", "dialog"}, role)
}

// linkTarget returns "" for a link that web_fetch could not follow to another page.
func linkTarget(address *url.URL, href string) string {
	href = strings.TrimSpace(href)
	target, err := address.Parse(href)
	if err != nil || href == "" || href[0] == '#' || target.Scheme != "http" && target.Scheme != "https" {
		return ""
	}
	return target.String()
}
