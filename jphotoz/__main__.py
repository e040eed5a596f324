from jphotoz.cli.main import main

main()
