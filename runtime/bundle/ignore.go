package bundle

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/git-pkgs/gitignore"
)

// The names of the ignore files. Both have the syntax of .gitignore.
const (
	GitIgnoreFile  = ".gitignore"
	DagcIgnoreFile = ".dagcignore"
)

// alwaysIgnored matches version control data, dagc's state, and the files that Python and editors generate.
const alwaysIgnored = ".git\n.dagc\n__pycache__\n.DS_Store\n.#*\n"

// ignoreRules decides which paths of a directory are omitted from its bundle.
type ignoreRules struct {
	fileNames         []string
	builtIn, fromFile *gitignore.Matcher
	// base is the directory to which the patterns are relative, and prefix the bundle's root within base.
	base, prefix string
}

// newIgnoreRules returns the rules for dir, with those of its ancestors up to the root of its git checkout. If they
// ignore dir itself, as they may a build's output, they do not apply.
func newIgnoreRules(dir string, fileNames []string) (*ignoreRules, error) {
	rules := &ignoreRules{fileNames: fileNames, builtIn: gitignore.New(""), fromFile: gitignore.New("")}
	rules.builtIn.AddPatterns([]byte(alwaysIgnored), "")
	rules.base = findCheckoutRoot(dir)
	rules.prefix = strings.TrimPrefix(dir[len(rules.base):], "/")
	ancestor := ""
	for segment := range strings.FieldsFuncSeq(rules.prefix, func(r rune) bool { return r == '/' }) {
		if err := rules.readIgnoreFiles(ancestor); err != nil {
			return nil, err
		}
		ancestor = path.Join(ancestor, segment)
	}
	if rules.prefix != "" && rules.fromFile.MatchPath(rules.prefix, true) {
		rules.fromFile = gitignore.New("")
	}
	return rules, nil
}

// findCheckoutRoot returns the root of the git checkout that contains dir, or else dir.
func findCheckoutRoot(dir string) string {
	for ancestor := dir; ancestor != filepath.Dir(ancestor); ancestor = filepath.Dir(ancestor) {
		if _, err := os.Lstat(filepath.Join(ancestor, ".git")); err == nil {
			return ancestor
		}
	}
	return dir
}

// enterDirectory adds the ignore files of the bundle's directory name.
func (r *ignoreRules) enterDirectory(name string) error {
	return r.readIgnoreFiles(strings.TrimPrefix(path.Join("/", r.prefix, name), "/"))
}

// readIgnoreFiles adds the ignore files of directory, which is relative to r.base.
func (r *ignoreRules) readIgnoreFiles(directory string) error {
	for _, fileName := range r.fileNames {
		filePath := filepath.Join(r.base, directory, fileName)
		info, err := os.Stat(filePath)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err == nil && !info.Mode().IsRegular() {
			return newInvalidError("%s is not a regular file", path.Join(directory, fileName))
		}
		text, err := os.ReadFile(filePath)
		if err != nil {
			return err
		}
		if bytes.IndexByte(text, 0) >= 0 {
			return newInvalidError("%s is not UTF-8 text; save it as UTF-8", path.Join(directory, fileName))
		}
		r.fromFile.AddPatterns(bytes.TrimPrefix(text, []byte("\ufeff")), directory)
	}
	return nil
}

func (r *ignoreRules) isIgnored(name string, isDirectory bool) bool {
	return r.builtIn.MatchPath(name, isDirectory) || r.fromFile.MatchPath(path.Join(r.prefix, name), isDirectory)
}
