package web

import (
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const (
	maxGrowth = 16 << 20
	maxSpan   = 99
)

// growth estimates the bytes that Markdown adds to a node's text. A small page
// can come to gigabytes, as each link gains the page's address, each line its
// indentation and each table its empty cells.
func growth(node *html.Node, link, indent int) int {
	size := indent * (1 + strings.Count(node.Data, "\n"))
	switch node.DataAtom {
	case atom.A:
		size += link
	case atom.Li, atom.Blockquote:
		indent += len("1. ")
	case atom.Table:
		size += gridSize(node) * (len("| ") + indent)
	}
	for child := range node.ChildNodes() {
		if size += growth(child, link, indent); size > maxGrowth {
			break
		}
	}
	return size
}

// gridSize counts the cells of a table once its spans and short rows are filled out.
func gridSize(table *html.Node) int {
	widths, widest := map[int]int{}, 0
	for i, row := range named(table, atom.Tr) {
		for cell := range row.ChildNodes() {
			columns := span(attribute(cell, "colspan"))
			for below := range span(attribute(cell, "rowspan")) {
				widths[i+below] += columns
				widest = max(widest, widths[i+below])
			}
		}
	}
	return len(widths) * widest
}

// span ignores the huge values with which people mean "all the rest".
func span(value string) int {
	if count, err := strconv.Atoi(value); err == nil && count > 0 && count <= maxSpan {
		return count
	}
	return 1
}
