// For Go 1.19 and 1.22, which cannot read go.mod: go build -modfile=legacy.mod ./plain
module example.com/services

go 1.19
