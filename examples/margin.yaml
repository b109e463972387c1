# yaml-language-server: $schema=../src/dalsegno/chain/schema.json
# The chain of margin.py as a file. Run it with `python examples/margin.py start q3 --yaml`.
name: margin
model: local
steps:
  - name: revenue
    title: Find the revenue
    prompt: "{{ input }}\nWhat was the revenue?"
    output: {dollars: int}

  - name: costs
    title: Load the costs
    tool: load_costs

  - name: profit
    title: Work out the profit
    tool: subtract
    dependencies: [revenue, costs]

  - name: summary
    title: Write a summary
    prompt: "Tell the team in one sentence that we made a profit of {{ profit }} dollars."
    dependencies: profit

  - name: approved
    title: Ask for approval
    ask: "Publish this? {{ summary }}"
    answer: bool
    dependencies: summary
