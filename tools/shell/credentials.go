package shell

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// Credentials returns the usual places of a user's keys and tokens, free of
// symlinks, for Workspace.Secret. They need not exist.
func Credentials(home string, environ []string) []string {
	env := environment(environ)
	config := cmp.Or(env.get("XDG_CONFIG_HOME"), home+"/.config")
	huggingFace := cmp.Or(env.get("HF_HOME"), cmp.Or(env.get("XDG_CACHE_HOME"), home+"/.cache")+"/huggingface")
	paths := []string{env.get("GNUPGHOME"), env.get("HF_TOKEN_PATH"), env.get("NETRC"), env.get("AWS_SHARED_CREDENTIALS_FILE"),
		env.get("GOOGLE_APPLICATION_CREDENTIALS"), env.get("GH_CONFIG_DIR"), env.get("PASSWORD_STORE_DIR")}
	paths = slices.Concat(paths,
		filepath.SplitList(env.get("KUBECONFIG")),
		below(home, `.ssh .aws .gnupg .azure .kube .netrc .git-credentials .pypirc .pgpass .my.cnf .vault-token .password-store
			.docker/config.json .gem/credentials .terraform.d/credentials.tfrc.json .huggingface/token .cache/huggingface/token
			.local/share/keyrings .mozilla Library/Keychains Library/Cookies`),
		below(config, "gh gcloud hub glab-cli op rclone git/credentials containers/auth.json google-chrome chromium"),
		below(huggingFace, "token stored_tokens"),
		below(cmp.Or(env.get("CARGO_HOME"), home+"/.cargo"), "credentials credentials.toml"))
	// These also name the registry, which installing needs, so they are closed only if they hold a token.
	for _, path := range below(home, ".npmrc .yarnrc.yml") {
		if text, err := os.ReadFile(path); err == nil && regexp.MustCompile(`(?i)_auth|_password|npmAuth`).Match(text) {
			paths = append(paths, path)
		}
	}
	return resolved(paths)
}
