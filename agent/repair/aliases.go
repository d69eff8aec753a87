package repair

import (
	"slices"
	"strings"
	"unicode"
)

// alias gives the other spellings of a name, as plainName returns them.
type alias struct{ name, others string }

// toolAliases are other agents' names for the same tools. Nothing that deletes
// has any: a guess there costs too much.
var toolAliases = [...]alias{
	{"read_file", "read view viewfile open openfile cat getfile showfile fileread readsymbol readtextfile"},
	{"edit_file", "edit replace strreplace strreplaceeditor searchreplace searchandreplace replaceinfile replacestringinfile stringreplace multiedit fileedit"},
	{"edit_symbol", "replacesymbol editfunction replacefunction"},
	{"write_file", "write createfile writetofile savefile newfile filewrite"},
	{"append_file", "append appendtofile"},
	{"bash", "shell sh run exec execute terminal runcommand runshell runshellcommand executecommand executebash execcommand shellcommand runterminalcmd"},
	{"grep", "search rg ripgrep searchfiles grepsearch searchcode searchtext searchfilecontent"},
	{"find", "glob findfile findfiles filesearch"},
	{"list_dir", "ls list dir listfiles listdirectory listfolder readdir"},
	{"mkdir", "makedir createdirectory createfolder"},
	{"mv", "move movefile renamefile"},
	{"web_search", "searchweb"},
	{"web_fetch", "fetch fetchurl readurl"},
}

// paramAliases are other names for parameters. Each counts only for a tool that has that parameter.
var paramAliases = [...]alias{
	{"path", "filepath file filename targetfile absolutepath relativepath dir directory dirpath directorypath folder"},
	{"old", "oldstring oldstr oldtext oldcontent oldcode oldname search find original from"},
	{"new", "newstring newstr newtext newcontent newcode newname replace replacement to"},
	{"content", "contents text filetext filecontent data body code"},
	{"code", "content newcode new body text"},
	{"command", "cmd script commandline shellcommand code input"},
	{"pattern", "query regex regexp search glob text name filename"},
	{"symbol", "symbolname name function functionname method class"},
	{"start_line", "start from linestart startlinenumber offset line"},
	{"end_line", "end to lineend endlinenumber"},
	{"source", "src from oldpath path"},
	{"destination", "dest dst to target newpath"},
	{"packages", "package names"},
	{"query", "q search text"},
	{"url", "link uri address"},
	{"name", "tool toolname"},
	{"arguments", "args parameters params input"},
}

// weightyExtras are keys that cannot be dropped like other unknown ones: the
// call would then do something else than was meant.
var weightyExtras = [...]struct{ tool, keys, harmless, advice string }{
	{"bash", "cwd workdir workingdirectory directory dir", ". ./", "start the command with cd DIR &&"},
	{"write_file", "append mode", "false w write overwrite create", "use append_file to add to a file"},
}

func (a alias) has(plain string) bool { return slices.Contains(strings.Fields(a.others), plain) }

// plainName drops what models vary freely: letter case and separators.
func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
