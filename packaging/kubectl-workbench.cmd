@rem With this file and workbench.exe on PATH, kubectl runs it for "kubectl workbench".
@workbench kubectl %*
