//go:build cgo

package code

import (
	"cmp"
	"strings"
	"unsafe"

	kotlingrammar "github.com/tree-sitter-grammars/tree-sitter-kotlin/bindings/go"
	sitter "github.com/tree-sitter/go-tree-sitter"
	cgrammar "github.com/tree-sitter/tree-sitter-c/bindings/go"
	cppgrammar "github.com/tree-sitter/tree-sitter-cpp/bindings/go"
	javagrammar "github.com/tree-sitter/tree-sitter-java/bindings/go"
	pythongrammar "github.com/tree-sitter/tree-sitter-python/bindings/go"
	rustgrammar "github.com/tree-sitter/tree-sitter-rust/bindings/go"
	tsgrammar "github.com/tree-sitter/tree-sitter-typescript/bindings/go"
)

// grammar is a tree-sitter language, and how to tell its definitions.
type grammar struct {
	load     func() unsafe.Pointer
	describe func(*sitterTree, *sitter.Node) description
}

func grammarOf(l language) grammar {
	switch l {
	case python:
		return grammar{pythongrammar.Language, describePython}
	case tsx:
		return grammar{tsgrammar.LanguageTSX, describeScript}
	case typescript:
		return grammar{tsgrammar.LanguageTypescript, describeScript}
	case rust:
		return grammar{rustgrammar.Language, describeRust}
	case java:
		return grammar{javagrammar.Language, describeJava}
	case clang:
		return grammar{cgrammar.Language, describeC}
	case cpp:
		return grammar{cppgrammar.Language, describeC}
	case kotlin:
		return grammar{kotlingrammar.Language, describeKotlin}
	}
	return grammar{}
}

func describePython(t *sitterTree, n *sitter.Node) description {
	switch kindOf(n) {
	case "decorated_definition":
		return describePython(t, field(n, "definition"))
	case "function_definition":
		d := t.declared(n, kindFunc)
		if comment := childOfKind(n, "comment"); comment != nil {
			d.body = comment
		}
		return d
	case "class_definition":
		return t.container(n, "class", "")
	case "type_alias_statement":
		return description{name: withoutTypeArguments(t.text(field(n, "left"))), kind: "type"}
	case "expression_statement":
		if assignment := n.NamedChild(0); kindOf(assignment) == "assignment" && kindOf(field(assignment, "left")) == "identifier" {
			return description{name: t.text(field(assignment, "left")), kind: kindVar}
		}
	case "if_statement":
		if !strings.Contains(t.text(field(n, "condition")), "__name__") {
			return description{members: n}
		}
		return description{name: "__main__", kind: "block"}
	case "try_statement", "elif_clause", "else_clause", "except_clause", "finally_clause", "block":
		return description{members: n}
	}
	return description{}
}

func describeScript(t *sitterTree, n *sitter.Node) description {
	switch kind := kindOf(n); kind {
	case "export_statement":
		if value := field(n, "value"); value != nil {
			return describeValue(cmp.Or(t.text(field(value, "name")), "default"), kindVar, value)
		}
		return describeScript(t, field(n, "declaration"))
	case "ambient_declaration":
		if block := childOfKind(n, "statement_block"); block != nil {
			return description{name: "global", kind: "namespace", body: block, members: block}
		}
		return describeScript(t, n.NamedChild(0))
	case "expression_statement":
		return describeExpression(t, n.NamedChild(0))
	case "function_declaration", "generator_function_declaration", "function_signature", "method_definition", "method_signature", "abstract_method_signature":
		return t.declared(n, kindFunc)
	case "class_declaration", "abstract_class_declaration":
		return t.container(n, "class", "")
	case "interface_declaration":
		return t.container(n, "interface", "")
	case "enum_declaration", "type_alias_declaration":
		return t.declared(n, firstWord(kind))
	case "module", "internal_module":
		d := t.container(n, "namespace", "")
		d.name = strings.Trim(d.name, `"'`)
		return d
	case "public_field_definition":
		return describeValue(t.text(field(n, "name")), kindVar, field(n, "value"))
	case "pair":
		if d := describeValue(strings.Trim(t.text(field(n, "key")), `"'`), kindVar, field(n, "value")); d.kind == kindFunc {
			return d
		}
	case "lexical_declaration", "variable_declaration":
		declarator := childOfKind(n, "variable_declarator")
		if name := field(declarator, "name"); kindOf(name) == "identifier" {
			if t.text(field(n, "kind")) == kindConst {
				return describeValue(t.text(name), kindConst, field(declarator, "value"))
			}
			return describeValue(t.text(name), kindVar, field(declarator, "value"))
		}
	}
	return description{}
}

// describeValue describes a name by what is assigned to it.
func describeValue(name, kind string, value *sitter.Node) description {
	body := field(value, "body")
	switch kindOf(value) {
	case "arrow_function", "function_expression", "generator_function":
		return description{name: name, kind: kindFunc, body: body}
	case "class":
		return description{name, "class", body, body}
	case "object":
		return description{name, kind, value, value}
	}
	return description{name: name, kind: kind}
}

// describeExpression knows the statements that define things in JavaScript:
// assignments, tests, and functions that wrap a whole module.
func describeExpression(t *sitterTree, n *sitter.Node) description {
	switch kindOf(n) {
	case "internal_module":
		return describeScript(t, n)
	case "assignment_expression":
		name := strings.Replace(t.text(field(n, "left")), ".prototype.", ".", 1)
		if d := describeValue(name, kindVar, field(n, "right")); d.body != nil || hasAnyPrefix(name, "module.exports", "exports.") {
			return d
		}
	case "call_expression":
		callee, arguments := field(n, "function"), field(n, "arguments")
		body := field(lastChild(arguments), "body")
		if kindOf(callee) == "parenthesized_expression" {
			return description{members: cmp.Or(body, field(lastChild(callee), "body"))}
		}
		title := strings.Trim(t.text(childOfKind(arguments, "string", "template_string")), "\"'`")
		function, _, _ := strings.Cut(t.text(callee), ".")
		switch {
		case body == nil || title == "":
		case function == "describe" || function == "suite" || t.text(callee) == "test.describe":
			return description{title, "suite", body, body}
		case function == "it" || function == "test":
			return description{name: title, kind: "test", body: body}
		}
	}
	return description{}
}

func describeRust(t *sitterTree, n *sitter.Node) description {
	switch kind := n.Kind(); kind {
	case "function_item", "function_signature_item":
		return t.declared(n, kindFunc)
	case "struct_item", "enum_item", "union_item", "type_item", "const_item", "static_item", "macro_definition":
		return t.declared(n, firstWord(kind))
	case "associated_type":
		return t.declared(n, "type")
	case "trait_item", "mod_item":
		return t.container(n, firstWord(kind), "")
	case "impl_item":
		name := "impl "
		if trait := field(n, "trait"); trait != nil {
			name += rustTypeName(t.text(trait)) + " for "
		}
		return t.container(n, "impl", name+rustTypeName(t.text(field(n, "type"))))
	case "foreign_mod_item":
		return description{members: field(n, "body")}
	}
	return description{}
}

// rustTypeName reduces "&'a mut io::Cursor<T>" to "Cursor".
func rustTypeName(text string) string {
	name := OwnName(canonical(text))
	if name == "" || name == "mut" || strings.HasPrefix(name, "'") { // a slice or tuple
		return unspaced(text)
	}
	return name
}

func describeJava(t *sitterTree, n *sitter.Node) description {
	switch kind := n.Kind(); kind {
	case "method_declaration", "constructor_declaration", "compact_constructor_declaration", "annotation_type_element_declaration":
		return t.declared(n, kindFunc)
	case "class_declaration", "interface_declaration", "enum_declaration", "record_declaration", "annotation_type_declaration":
		return t.container(n, firstWord(kind), "")
	case "field_declaration", "constant_declaration":
		return description{name: t.text(field(n, "declarator", "name")), kind: kindVar}
	case "static_initializer":
		return description{name: "static", kind: "static"}
	case "enum_body_declarations":
		return description{members: n}
	}
	return description{}
}

func describeKotlin(t *sitterTree, n *sitter.Node) description {
	name := strings.Trim(t.text(field(n, "name")), "`")
	switch kind := n.Kind(); kind {
	case "function_declaration":
		// An extension function is addressed as a method of the type that it extends.
		if receiver := childOfKind(n, "user_type", "nullable_type"); receiver != nil && receiver.StartByte() < field(n, "name").StartByte() {
			name = strings.TrimSuffix(withoutTypeArguments(t.text(receiver)), "?") + "." + name
		}
		return description{name: name, kind: kindFunc, body: childOfKind(n, "function_body")}
	case "secondary_constructor":
		return description{name: "constructor", kind: kindFunc, body: childOfKind(n, "constructor_delegation_call", "block")}
	case "anonymous_initializer":
		return description{name: "init", kind: "init"}
	case "class_declaration", "object_declaration", "companion_object":
		body := childOfKind(n, "class_body", "enum_class_body")
		return description{cmp.Or(name, "Companion"), firstWord(kind), body, body}
	case "property_declaration":
		return description{name: t.text(childOfKind(childOfKind(n, "variable_declaration"), "identifier")), kind: kindVar}
	case "type_alias":
		return description{name: t.text(field(n, "type")), kind: "type"}
	}
	return description{}
}

// describeC serves C and C++.
func describeC(t *sitterTree, n *sitter.Node) description {
	switch kind := kindOf(n); kind {
	case "function_definition", "declaration", "field_declaration", "type_definition":
		return describeDeclaration(t, n)
	case "struct_specifier", "class_specifier", "union_specifier", "enum_specifier":
		d := t.container(n, firstWord(kind), firstWord(kind))
		if d.body != nil {
			d.name = cName(d.name)
			return d
		}
	case "template_declaration":
		for kindOf(n) == "template_declaration" {
			n = lastChild(n)
		}
		return describeC(t, n)
	case "namespace_definition":
		d := t.container(n, "namespace", "")
		d.name = cName(d.name)
		return d
	case "alias_declaration", "concept_definition":
		return t.declared(n, "type")
	case "preproc_def", "preproc_function_def":
		return t.declared(n, kindMacro)
	case "linkage_specification":
		body := field(n, "body")
		if kind := kindOf(body); kind == "function_definition" || kind == "declaration" {
			return describeDeclaration(t, body)
		}
		return description{members: body}
	case "preproc_if", "preproc_ifdef", "preproc_else", "preproc_elif", "preproc_elifdef":
		return description{members: n}
	}
	return description{}
}

func describeDeclaration(t *sitterTree, n *sitter.Node) description {
	declarator := field(n, "declarator")
	if declarator == nil {
		return describeC(t, field(n, "type"))
	}
	name, function := declaredName(t, declarator)
	d := description{name: name, kind: kindVar, body: field(n, "body")}
	switch {
	case n.Kind() == "type_definition":
		d.kind = "type"
	case n.Kind() == "function_definition":
		d.kind = kindFunc
		if class := field(n, "type"); !function && strings.HasSuffix(kindOf(class), "_specifier") {
			// In "class EXPORT Name {", the macro is taken for the class and the name for a function.
			d.kind, d.members = firstWord(class.Kind()), d.body
		}
	case function:
		d.kind = kindPrototype
	}
	return d
}

// declaredName unwraps a declarator, and tells whether it declares a function.
func declaredName(t *sitterTree, n *sitter.Node) (name string, function bool) {
	var nearest *sitter.Node // the wrapper that is closest to the name decides its type
	for strings.HasSuffix(kindOf(n), "_declarator") {
		nearest = n
		n = cmp.Or(field(n, "declarator"), lastChild(n))
	}
	name, _, isCast := strings.Cut(t.text(n), "(")
	if strings.HasSuffix(strings.TrimSpace(name), "operator") && isCast {
		name += "()"
	}
	function = isCast || kindOf(nearest) == "function_declarator"
	if name = cName(name); function && (name == strings.ToUpper(name)) && strings.Contains(name, "TEST") {
		name = strings.ReplaceAll(strings.Trim(unspaced(t.text(field(nearest, "parameters"))), "()"), ",", ".")
	}
	return name, function
}

// cName turns "Kiln<T>::operator <" into "Kiln.operator<".
func cName(text string) string {
	owner, operator, isOperator := strings.Cut(text, "operator")
	if !isOperator {
		return strings.ReplaceAll(unspaced(withoutTypeArguments(text)), "::", ".")
	}
	return cName(owner) + "operator" + unspaced(operator)
}
