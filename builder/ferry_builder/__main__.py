from ferry_builder.cli import main

main()
