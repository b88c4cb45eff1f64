"""The check of written programs must pass ExecuTorch's own files, and fail spoiled ones."""

import struct
import unittest
from dataclasses import replace

from executorch.exir import schema
from executorch.exir._serialize._program import deserialize_pte_binary, serialize_pte_binary

from .generate import FOLDER
from .loading import problems

CONTENT = (FOLDER / "float_ends_u55/model.pte").read_bytes()


def problems_after(spoil):
    file = deserialize_pte_binary(CONTENT)
    spoil(file.program, file.program.execution_plan[0])
    return "; ".join(problems(bytes(serialize_pte_binary(file)), None))


def delegate_call(plan):
    return plan.chains[0].instructions[1].instr_args


class Loading(unittest.TestCase):
    def test_exports_have_no_problem(self):
        models = sorted(FOLDER.glob("*/model.pte"))
        self.assertGreater(len(models), 10)
        for model in models:
            data = next((path.read_bytes() for path in model.parent.glob("*.ptd")), None)
            self.assertEqual(problems(model.read_bytes(), data), [], model)

    def test_a_cut_file(self):
        self.assertTrue(problems(CONTENT[:-200], None))

    def test_missing_external_data(self):
        self.assertTrue(problems((FOLDER / "external_data_u55/model.pte").read_bytes(), None))

    def test_a_small_planned_buffer(self):
        def spoil(_program, plan):
            plan.non_const_buffer_sizes[1] -= 16

        self.assertTrue(problems_after(spoil))

    def test_an_unknown_kernel(self):
        def spoil(_program, plan):
            plan.operators[0] = schema.Operator("aten::nothing", "out")

        self.assertIn("RuntimeError", problems_after(spoil))

    def test_an_output_that_the_delegate_does_not_list(self):
        def spoil(_program, plan):
            delegate_call(plan).args.append(delegate_call(plan).args[-1])

        self.assertIn("is passed", problems_after(spoil))

    def test_a_small_scratch_size(self):
        def spoil(program, _plan):
            stream = bytearray(program.backend_delegate_data[0].data)
            struct.pack_into("<I", stream, stream.index(b"scratch_size") + 32, 16)
            program.backend_delegate_data[0].data = bytes(stream)

        self.assertIn("outside its scratch", problems_after(spoil))

    def test_an_output_that_is_overwritten(self):
        def spoil(_program, plan):
            exposed = delegate_call(plan).args[0]
            plan.outputs.append(exposed)
            place = plan.values[exposed].val.allocation_info
            plan.values[plan.outputs[0]].val.allocation_info = replace(place)

        self.assertIn("still needed", problems_after(spoil))


if __name__ == "__main__":
    unittest.main()
