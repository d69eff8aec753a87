package mcp

import (
	"encoding/json"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"homecode/tools"
)

func declared(t *testing.T, description, source string) tools.Tool {
	t.Helper()
	var input any
	if err := json.Unmarshal([]byte(source), &input); err != nil {
		t.Fatal(err)
	}
	return (&client{name: "db"}).declare(&sdk.Tool{Name: "put", Description: description, InputSchema: input})
}

func TestSchemaBecomesFlatParameters(t *testing.T) {
	tool := declared(t, "Stores rows.\nSlowly.", `{"type": "object", "required": ["table", "rows", "owner"],
		"$defs": {"Row": {"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}, "a": {"type": "string"}}}},
		"properties": {
			"value": {}, "key": {"type": ["string", "object"]},
			"limit": {"anyOf": [{"type": "integer"}, {"type": "null"}], "default": 5},
			"mode": {"type": "string", "enum": ["add", "replace"]},
			"owner": {"type": ["string", "null"]},
			"rows": {"type": "array", "items": {"$ref": "#/$defs/Row"}},
			"table": {"type": "string", "description": "where\n to"}}}`)
	want := `db.put(table, rows, owner?, key?, limit?, mode?, value?): Stores rows. Slowly.
  table (string): where to
  rows (array): [{id: integer, a?: string}]
  owner (string): string|null
  key (string): string|object (write a list or object as JSON inside a string)
  limit (integer): integer|null (default 5)
  mode (string): "add"|"replace"
  value (string): any (write a list or object as JSON inside a string)`
	if got := tool.Usage(); got != want {
		t.Errorf("got\n%s", got)
	}
	action, err := tool.Plan(t.Context(), tools.Args{"table": "[1]", "key": "12", "value": `{"a": [1]}`})
	if want := `{"key":"12","owner":null,"table":"[1]","value":{"a":[1]}}`; err != nil || action.Target != want {
		t.Errorf("got %s, %v; want %s", action.Target, err, want)
	}
}

func TestOddSchemasStayBounded(t *testing.T) {
	for _, source := range []string{
		`null`, `{"properties": 3, "required": [1, {}]}`, `{"properties": {"a": true}}`,
		`{"properties": {"a": {"$ref": "#"}, "b": {"$ref": "#"}}}`,
		`{"properties": {"a": {"anyOf": [{"$ref": "#/properties/a"}, {"$ref": "#/properties/a"}]}}}`,
	} {
		if tool := declared(t, strings.Repeat("wordy ", 9000), source); len(tool.Usage()) > 3000 || len(tool.Summary) > 130 {
			t.Errorf("%s gives a usage of %d bytes and the summary %q", source, len(tool.Usage()), tool.Summary)
		}
	}
}
