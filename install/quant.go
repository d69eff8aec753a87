package install

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

var shardPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(.*)-\d{5}-of-(\d{5})(\.gguf)$`)
})

// shards lists every file of the model that name belongs to, in order.
func shards(name string) []string {
	m := shardPattern().FindStringSubmatch(name)
	if m == nil {
		return []string{name}
	}
	count, _ := strconv.Atoi(m[2])
	names := make([]string, max(count, 1))
	for i := range names {
		names[i] = fmt.Sprintf("%s-%05d-of-%s%s", m[1], i+1, m[2], m[3])
	}
	return names
}

// models lists the first file of each model among a repository's paths,
// plainest name first, without projectors, draft heads and the like.
func models(paths []string) []string {
	helpers := []string{"mmproj", "imatrix", "mtp-", "eagle3-", "dflash-", "dspark-"}
	var firsts []string
	for _, name := range paths {
		helper := slices.ContainsFunc(helpers, func(mark string) bool { return strings.Contains(path.Base(name), mark) })
		if !helper && strings.EqualFold(path.Ext(name), ".gguf") {
			firsts = append(firsts, shardPattern().ReplaceAllString(name, "${1}-00001-of-${2}${3}"))
		}
	}
	length := func(name string) int { return len(shardPattern().ReplaceAllString(path.Base(name), "${1}${3}")) }
	slices.SortFunc(firsts, func(a, b string) int { return cmp.Or(length(a)-length(b), len(a)-len(b), strings.Compare(a, b)) })
	return slices.Compact(firsts)
}

// pickModel returns the files of the model that quant names, whether or not
// all are among paths. A quant must be a whole word of the name: F16 is not
// BF16. Only if loose may it stand for a variant, as Q6_K for UD-Q6_K.
func pickModel(paths []string, quant string, loose bool) []string {
	candidates := models(paths)
	if quant == "" {
		for _, usual := range []string{"Q4_K_M", "Q8_0", "gguf"} {
			if names := pickModel(paths, usual, true); names != nil {
				return names
			}
		}
		return nil
	}
	word := regexp.QuoteMeta(strings.ToValidUTF8(quant, "?")) + `([-./]|$)`
	whole := regexp.MustCompile(`(?i)(^|[-._/])` + word)
	variant := regexp.MustCompile(`(?i)[-._/](UD|MTP)-` + word)
	i := slices.IndexFunc(candidates, func(name string) bool { return whole.MatchString(name) && !variant.MatchString(name) })
	if i < 0 && loose {
		i = slices.IndexFunc(candidates, whole.MatchString)
	}
	if i < 0 {
		return nil
	}
	return shards(candidates[i])
}
