from spliceway.cli.main import main

main()
