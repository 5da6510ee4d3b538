// Prints go/types' complaints about each file, taken alone: its name, a tab and the message.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Every import is an empty package, which is enough to tell whether it is used.
type empty struct{}

var member = regexp.MustCompile(`^undefined: \w+\.`)

func (empty) Import(name string) (*types.Package, error) {
	found := types.NewPackage(name, path.Base(name))
	found.MarkComplete()
	return found, nil
}

func main() {
	for _, name := range os.Args[1:] {
		report := func(message string) { fmt.Printf("%s\t%s\n", name, strings.Join(strings.Fields(message), " ")) }
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, name, nil, parser.ParseComments)
		if err != nil {
			report("syntax error")
			continue
		}
		config := types.Config{Importer: empty{}, Error: func(err error) {
			if message := err.(types.Error).Msg; !member.MatchString(message) {
				report(message)
			}
		}}
		config.Check("a", files, []*ast.File{file}, nil)
		before := slices.Clone(file.Imports)
		if ast.SortImports(files, file); !slices.Equal(before, file.Imports) {
			report("imports are not sorted")
		}
	}
}
