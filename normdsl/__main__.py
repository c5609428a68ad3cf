from normdsl.cli.main import main

main()
