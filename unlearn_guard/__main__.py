from unlearn_guard.cli import main

main()
