from spliceway.cli import main

main()
