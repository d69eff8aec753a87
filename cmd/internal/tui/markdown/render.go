package markdown

import (
	"html"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"homecode/cmd/internal/tui/style"
	"homecode/cmd/internal/ui"
)

// grammar leaves out HTML, link definitions and strikethrough. In talk about code,
// List<T>, "[0]: first" and ~/a:~/b are text, and must not vanish.
var grammar = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewBlockquoteParser(), 800),
			util.Prioritized(parser.NewParagraphParser(), 1000)),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(parser.NewLinkParser(), 200),
			util.Prioritized(parser.NewEmphasisParser(), 500)),
		parser.WithParagraphTransformers(util.Prioritized(extension.NewTableParagraphTransformer(), 200)),
		parser.WithASTTransformers(util.Prioritized(extension.NewTableASTTransformer(), 0)))
})

type renderer struct {
	source []byte
	bare   bool
}

func render(block string, width int, bare bool) []string {
	r := renderer{[]byte(block), bare}
	return r.children(grammar().Parse(text.NewReader(r.source)), width)
}

func (r renderer) children(parent ast.Node, width int) []string {
	var rows []string
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		rows = append(rows, r.block(node, max(width, 8))...)
	}
	return rows
}

func (r renderer) block(node ast.Node, width int) []string {
	switch node := node.(type) {
	case *ast.Heading:
		if r.bare {
			return style.Wrap(strings.Repeat("#", node.Level)+" "+r.inline(node, style.None), width)
		}
		if node.Level <= 2 {
			return style.Wrap(r.inline(node, style.Bold.With(style.Magenta)), width)
		}
		return style.Wrap(r.inline(node, style.Bold), width)
	case *ast.ThematicBreak:
		return []string{style.Grey.Paint(strings.Repeat("─", min(width, 40)))}
	case *ast.Blockquote:
		rows := r.children(node, width-2)
		for i := range rows {
			rows[i] = style.Grey.Paint("│ ") + rows[i]
		}
		return rows
	case *ast.List:
		return r.list(node, width)
	case *ast.CodeBlock:
		return r.code(node, "")
	case *ast.FencedCodeBlock:
		return r.code(node, string(node.Language(r.source)))
	case *extast.Table:
		return r.table(node, width)
	}
	return style.Wrap(r.inline(node, style.None), width)
}

func (r renderer) list(list *ast.List, width int) []string {
	var rows []string
	for item, n := list.FirstChild(), list.Start; item != nil; item, n = item.NextSibling(), n+1 {
		mark := "• "
		if list.IsOrdered() {
			mark = strconv.Itoa(n) + ". "
		}
		body := r.children(item, width-ansi.StringWidth(mark))
		if len(body) == 0 {
			body = []string{""}
		}
		rows = append(rows, style.Hang(mark, body)...)
	}
	return rows
}

func (r renderer) code(node ast.Node, language string) []string {
	var rows []string
	code := newHighlighter(language)
	for line := range strings.Lines(string(node.Lines().Value(r.source))) {
		rows = append(rows, "  "+code.paint(strings.TrimSuffix(line, "\n")))
	}
	return rows
}

// table narrows its widest columns until it fits, wrapping their cells.
func (r renderer) table(table *extast.Table, width int) []string {
	widths := make([]int, len(table.Alignments))
	var cells [][]string
	look := style.Bold
	for row := table.FirstChild(); row != nil; row, look = row.NextSibling(), style.None {
		texts := make([]string, len(widths))
		for cell, i := row.FirstChild(), 0; cell != nil && i < len(widths); cell, i = cell.NextSibling(), i+1 {
			texts[i] = r.inline(cell, look)
			widths[i] = min(max(widths[i], ansi.StringWidth(texts[i])), width)
		}
		cells = append(cells, texts)
	}
	total := 3 * (len(widths) - 1)
	for _, w := range widths {
		total += w
	}
	for ; total > width && slices.Max(widths) > 2; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	rules := make([]string, len(widths))
	for i, w := range widths {
		rules[i] = strings.Repeat("─", w)
	}
	rows := append(tableRow(cells[0], widths, table.Alignments), style.Grey.Paint(strings.Join(rules, "─┼─")))
	for _, texts := range cells[1:] {
		rows = append(rows, tableRow(texts, widths, table.Alignments)...)
	}
	return rows
}

func tableRow(texts []string, widths []int, alignments []extast.Alignment) []string {
	columns, height := make([][]string, len(texts)), 0
	for i, text := range texts {
		columns[i] = style.Wrap(text, widths[i])
		height = max(height, len(columns[i]))
	}
	rows := make([]string, height)
	for y := range rows {
		parts := make([]string, len(columns))
		for x, column := range columns {
			if y < len(column) {
				parts[x] = column[y]
			}
			padding := strings.Repeat(" ", max(0, widths[x]-ansi.StringWidth(parts[x])))
			if alignments[x] == extast.AlignRight {
				parts[x] = padding + parts[x]
			} else {
				parts[x] += padding
			}
		}
		rows[y] = strings.TrimRight(strings.Join(parts, style.Grey.Paint(" │ ")), " ")
	}
	return rows
}

func (r renderer) inline(parent ast.Node, look style.Style) string {
	var out strings.Builder
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		out.WriteString(r.span(node, look))
	}
	return out.String()
}

func (r renderer) span(node ast.Node, look style.Style) string {
	switch node := node.(type) {
	case *ast.Text:
		words := string(node.Value(r.source))
		if !node.IsRaw() {
			words = unescape(words)
		}
		if node.SoftLineBreak() || node.HardLineBreak() {
			return look.Paint(words) + "\n"
		}
		return look.Paint(words)
	case *ast.CodeSpan:
		if r.bare {
			return "`" + r.inline(node, look) + "`"
		}
		return r.inline(node, look.With(style.Cyan))
	case *ast.Emphasis:
		// Underscores and stars that hug a word are more often __init__ or 2*3*4 than stress.
		if mark := r.literalMark(node); mark != "" {
			return look.Paint(mark) + r.inline(node, look) + look.Paint(mark)
		}
		if node.Level == 2 {
			return r.inline(node, look.With(style.Bold))
		}
		return r.inline(node, look.With(style.Italic))
	case *ast.Link:
		return r.link(node, string(node.Destination), look)
	case *ast.Image:
		return r.link(node, string(node.Destination), look)
	}
	return r.inline(node, look)
}

// literalMark returns an emphasis's delimiter if it is likely to be part of code.
func (r renderer) literalMark(node *ast.Emphasis) string {
	first, ok := node.FirstChild().(*ast.Text)
	if !ok || first.Segment.Start < node.Level {
		return ""
	}
	start := first.Segment.Start - node.Level
	mark := string(r.source[start:first.Segment.Start])
	if mark == "__" && !strings.Contains(r.inline(node, style.None), " ") || mark == "*" && start > 0 && util.IsAlphaNumeric(r.source[start-1]) {
		return mark
	}
	return ""
}

func (r renderer) link(node ast.Node, address string, look style.Style) string {
	label := r.inline(node, look.With(style.Underline))
	if ansi.Strip(label) == address {
		return label
	}
	return label + style.Grey.Paint(" ("+address+")")
}

var entityPattern = lazyPattern(`&#?\w+;`)

// unescape cleans its result, because an entity can spell a control character.
func unescape(words string) string {
	words = string(util.UnescapePunctuations([]byte(words)))
	if !strings.Contains(words, "&") {
		return words
	}
	return style.Untab(ui.Clean(entityPattern().ReplaceAllStringFunc(words, html.UnescapeString)))
}
