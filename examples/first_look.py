"""Open a result, find its peak stress, and write a file for ParaView and a page with the viewer."""

import make_samples

import neml2
from neml2.types import von_mises

make_samples.write_all()

run = neml2.read("samples/plate.e")  # Exodus; VTK, CalculiX, DAMASK and CSV open the same way
mises = von_mises(run.stress)
print(run.stress.dims, run.stress.roles)
print("Peak:", mises.idxmax(...))
print(f"Volume that ever exceeds 120 MPa: {run.mesh.mean(mises.max('time') > 120):.1%}")

neml2.save("plate_mises.e", run.assign(mises=mises))  # for ParaView
run.explore().save("plate.html")  # the viewer below; in a notebook, just run.explore()
