from hlocheck.cli import main

main()
