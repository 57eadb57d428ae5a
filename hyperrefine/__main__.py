from hyperrefine.cli import main

main()
