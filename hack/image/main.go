// Command image packs static Linux binaries, one per architecture, into a
// container image. It needs no daemon and no base image, and the same binaries
// always give the same digest.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func main() {
	reference := flag.String("name", "", "the image's name and tag")
	output := flag.String("output", "", "write an OCI archive to this file")
	push := flag.Bool("push", false, "push to the registry, with Docker's stored credentials")
	flag.Parse()
	if err := run(*reference, *output, *push, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(reference, output string, push bool, binaries []string) error {
	if len(binaries) == 0 || output == "" && !push {
		return errors.New("usage: image -name NAME:TAG [-output FILE] [-push] BINARY [BINARY]")
	}
	tag, err := name.NewTag(reference)
	if err != nil {
		return fmt.Errorf("-name: %w", err)
	}
	index, err := buildIndex(binaries, tag.TagStr())
	if err != nil {
		return err
	}
	if output != "" {
		if err := writeArchive(output, reference, index); err != nil {
			return fmt.Errorf("writing %s: %w", output, err)
		}
	}
	if push {
		if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("pushing %s: %w", tag, err)
		}
	}
	digest, err := index.Digest()
	if err == nil {
		fmt.Printf("%s@%s\n", reference, digest)
	}
	return err
}
