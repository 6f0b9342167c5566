package main

import "testing"

func TestEveryMutantFindsItsCode(t *testing.T) {
	t.Chdir("../../..")
	if _, err := mutate(); err != nil {
		t.Error(err)
	}
}
