from manyway.cli import main

main()
