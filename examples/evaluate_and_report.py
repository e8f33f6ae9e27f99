"""Score the default method, add which frequency bands tell the most, and write it all to report.html."""

import millwatch
from millwatch import report, simulate

# Put your own folder or manifest here.
data = simulate.write_mill("simulated-mill", runs=4, duration_s=4)

page = report.evaluation_report(millwatch.evaluate(data, folds=4), data)
page.section("Sensors and bands").table(millwatch.explain(data), "Each octave alone, the best first.")
page.write("report.html")
print(page.verdict, "(simulated)" if page.simulated else "")
