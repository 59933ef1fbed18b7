from cytokey.cli import main

main()
