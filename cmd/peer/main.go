// Command peer gives the machines on a LAN shared locks and leader elections, with no server.
package main

import (
	"os"

	"github.com/peer/peer/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
