"""Fixed questions and answers, for measuring a model on the machine at hand."""

PAIRS = (
    (
        "how often should a sourdough starter be fed",
        "Kept at room temperature, a sourdough starter needs fresh flour and water once or twice a day. In "
        "the fridge it ferments slowly, and one feeding a week is enough to keep the yeast alive.",
    ),
    (
        "What is the penalty for paying the rent late?",
        "7.2 If the Tenant fails to pay any instalment within ten (10) days of its due date, the Landlord "
        "may charge interest at 4% above the base rate, accruing daily until payment is received in full.",
    ),
    (
        "why does the worker run out of memory",
        "The worker loads each CSV with read_all() before parsing, so a 3 GB export exhausts the heap and "
        "the kernel kills it (exit 137). Fix: stream rows, `for row in reader: handle(row)`, as of v2.4.1.",
    ),
    (
        "Does vitamin D prevent fractures in older adults?",
        "In a randomised trial of 2,410 participants aged over 70, daily cholecalciferol did not reduce the "
        "incidence of broken bones compared with placebo (hazard ratio 0.97; 95% CI 0.84-1.12).",
    ),
    (
        "operating profit last quarter",
        "Three months ended 30 September, in $ millions\nNet sales 1,284.6 1,190.2\nCost of sales (802.3) "
        "(771.9)\nOperating income 211.4 168.0\nDiluted earnings per share 0.58 0.44",
    ),
    (
        "when are we meeting for dinner",
        "Maya: Sorry, I'm stuck at work! Can we do half past seven at the noodle place instead? "
        "Jon: Sure, no problem, I'll call and move our table. See you there :)",
    ),
    (
        "what causes the tides",
        "The Moon's gravity pulls more strongly on the near side of the Earth than on the far side, which "
        "raises two bulges in the oceans. As the planet turns, most coasts see high water twice a day.",
    ),
    (
        "who built the first canal in the valley",
        "Work on the waterway began in 1793 under a local mill owner, who wanted cheaper coal. It opened six "
        "years later with fourteen locks, and carried freight until the railway took its trade.",
    ),
)

# Texts unlike the above, to widen the ranges that quantisation is fitted to.
ODDITIES = (
    "OK",
    "# Install\n\n- run `make -j8 && ./bin/app --port=80`\n- open <http://localhost:8080/?q=1>\n\n| a | b |",
    "Es verzögert sich. La réunion est annulée. Счёт оплачен. 会议改到明天。 مرحبا",
    "NOTICE: ALL VISITORS SIGN IN ....... 12 \n\n\n  0.001 2e-5 1999-12-31 23:59 q7x-93k {x_1 + y^2}",
    "the pressure distribution over a slender cone is computed for a range of angles , and the results "
    "are compared with measurements . agreement is good except near the base .",
)
