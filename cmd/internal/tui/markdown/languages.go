package markdown

// language describes a syntax as far as highlighting needs. Lists are words with spaces between.
type language struct {
	names, keywords       string
	comment               string
	blockOpen, blockClose string
	longQuotes            string // those that may span lines
	assign                string // what follows a key, in a data format
	anyCase               bool
	lifetimes             bool // 'a opens no string
	diff                  bool
}

func languages() []language {
	const flow = "break case continue default do else for if return switch while "
	const objects = "catch class enum extends finally implements import interface new private protected public static super this throw try void "
	likeC := func(names, longQuotes, keywords string) language {
		return language{names: names, keywords: keywords, comment: "//", blockOpen: "/*", blockClose: "*/", longQuotes: longQuotes, lifetimes: names == "rust rs"}
	}
	return []language{
		likeC("go golang", "`", "break case chan const continue default defer else fallthrough for func go goto if import interface map package range return select struct switch type var"),
		likeC("javascript js jsx mjs typescript ts tsx", "`", flow+objects+"as async await const delete export from function in instanceof let of readonly type typeof var yield"),
		likeC("rust rs", "", "as async await break const continue crate dyn else enum fn for if impl in let loop match mod move mut pub ref return self Self static struct super trait type unsafe use where while"),
		likeC("c h cpp c++ cc hpp cuda objc", "", flow+objects+"auto bool char const constexpr define delete double endif extern float goto ifdef ifndef include inline int long namespace nullptr short signed sizeof struct template typedef typename union unsigned using virtual"),
		likeC("java csharp cs c# dart groovy php", `"""`, flow+objects+"abstract async await bool boolean const double final float foreach function instanceof int long namespace override package record string throws using var"),
		likeC("kotlin kt swift scala zig", `"""`, flow+objects+"as const data def defer extension fn fun func guard in is let match object override package protocol pub sealed self struct suspend trait val var when"),
		likeC("json jsonc json5 jsonl", "", ""),
		{names: "css scss less", blockOpen: "/*", blockClose: "*/", assign: ": "},
		{names: "python py python3", comment: "#", longQuotes: `""" '''`, keywords: "and as assert async await break class continue def del elif else except finally for from global if import in is lambda nonlocal not or pass raise return try while with yield"},
		{names: "ruby rb elixir ex perl r julia", comment: "#", keywords: "begin case class def defmodule do else elsif end ensure for function if in module my require rescue return self sub unless use when while yield"},
		{names: "sh bash zsh fish shell console make makefile", comment: "#", keywords: "case cd do done echo elif else esac exit export fi for function if in local return set source then until while"},
		{names: "dockerfile docker", comment: "#", keywords: "ADD ARG AS CMD COPY ENTRYPOINT ENV EXPOSE FROM LABEL RUN USER VOLUME WORKDIR"},
		{names: "lua", comment: "--", blockOpen: "--[[", blockClose: "]]", keywords: "and break do else elseif end for function if in local not or repeat return then until while"},
		{names: "sql sqlite postgresql mysql", comment: "--", blockOpen: "/*", blockClose: "*/", anyCase: true, keywords: "alter and as by create delete distinct drop from group having in index inner insert into is join key left limit not null on or order primary references select set table union update values where with"},
		{names: "yaml yml", comment: "#", assign: ": "},
		{names: "toml ini env hcl terraform", comment: "#", longQuotes: `"""`, assign: "="},
		{names: "html xml svg vue", blockOpen: "<!--", blockClose: "-->", assign: "="},
		{names: "diff patch", diff: true},
	}
}
