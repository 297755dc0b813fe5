"""Tables that are aligned with spaces or ruled. All numbers are made up."""

import time

import pytest

from hwsweep.errors import HwsweepError
from hwsweep.formats.delimited import rows_of
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables import aligned
from testbed.imports import imported

PLAIN = "kernel,threads,time_s/solve,1,8.0/fft,16,14.25"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "t.txt").write_text(text)
        return InputFile("t.txt", tmp_path / "t.txt", scratch=tmp_path)

    return save


def cells_of(source):
    return "/".join(",".join(cells) for _, cells in rows_of(aligned.as_delimited(source)))


SAME = {
    "single spaces": "kernel threads time_s\nsolve 1 8.0\nfft 16 14.25",
    "column -t": "kernel  threads  time_s\nsolve   1        8.0\nfft     16       14.25\n",
    "no-break spaces": "kernel threads time_s\nsolve 1 8.0\nfft 16 14.25".replace(" ", "\xa0"),
    "out of step": "kernel threads time_s\n     solve    1    8.0\n       fft   16  14.25\n",
    "padding tabs": "kernel\t\tthreads\ttime_s\nsolve\t1\t\t8.0\nfft\t\t16\t14.25\n",
    "tabs and spaces": "kernel\tthreads time_s\nsolve\t1 8.0\nfft\t16 14.25\n",
    "spaces above tabs": "# kernel threads time_s\nsolve\t1\t8.0\nfft\t16\t14.25\n",
    "gnuplot": "# my first sweep\n#kernel threads time_s\n# on one node\nsolve 1 8.0\n\n\n"
    "# solve 2 9.9\nfft 16 14.25\n",
    "listed names": "# Columns: kernel, threads, time_s\nsolve 1 8.0\nfft 16 14.25\n",
    "dashes": "    kernel threads time_s\n---------- ------- ------\n"
    "     solve       1    8.0\n       fft      16  14.25\n",
    "chatter": "Starting, please wait\nUsing 4 of 8 cores\nSize: 1024\n\nkernel threads time_s\n"
    "solve 1 8.0\nwarning: clock drifts\nfft 16 14.25\nTotal time: 22.25 s\nDone\n",
    "colours": "\x1b[1mkernel threads time_s\x1b[0m\nsolve 1 \x1b[32m8.0\x1b[0m\nfft 16 14.25\n",
    "appended": "Run 1\nkernel threads time_s\nsolve 1 8.0\nRun 2\nkernel  threads  time_s\n"
    "fft 16 14.25\n",
    "markdown": "# Results\n\nSome prose, with a comma.\n\n"
    "| CPU | Xeon |\n|---|---|\n| Cores | 8 |\n\n"
    "| **kernel** | threads | time\\_s |\n|:--|:-:|--:|\n| `solve` | 1 | **8.0** |\n"
    "| *fft* | 16 | 14.25 |\n\nThe end.\n",
    "bare markdown": "kernel | threads | time_s\n-|-|-\nsolve | 1 | 8.0\nfft | 16 | 14.25",
    "old JUBE, psql": "result:\nkernel | threads | time_s\n-------+---------+-------\n"
    " solve |       1 |    8.0\n   fft |      16 |  14.25\n(2 rows)\n",
    "grid": "+-------+---+---+\n| Timings |\n+---+---+---+\n| kernel | threads | time_s |\n"
    "+===+===+===+\n| solve | 1 | 8.0 |\n+---+---+---+\n| fft | 16 | 14.25 |\n+---+---+---+\n",
    "box": "┏━━━┳━━━┳━━━┓\n┃ kernel ┃ threads ┃ time_s ┃\n┡━━━╇━━━╇━━━┩\n│ solve │ 1 │ 8.0 │\n"
    "│ fft │ 16 │ 14.25 │\n└───┴───┴───┘\n",
    "LaTeX": "\\begin{tabular}{l|r|r}\n\\toprule\nkernel & threads & time\\_s \\\\ \\hline\n"
    "solve & 1 & \\textbf{8.0} \\\\\nfft & 16 & $14.25$ \\\\\n\\bottomrule\n\\end{tabular}\n",
    "rules in a CSV": "kernel,threads,time_s\n---,---,---\nsolve,1,8.0\n------\nfft,16,14.25\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_every_style_gives_the_same_cells(saved, text):
    assert aligned.recognises(saved(text)) or "---,---" in text
    assert cells_of(saved(text)) == PLAIN


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        # As many words in the header as in a row, but not one for each.
        ("   Num Threads  time_s\n0            1     8.0\n1            2     4.1\n",
         ",Num Threads,time_s/0,1,8.0/1,2,4.1"),
        ("kernel     Num Threads   time_s\nmat mul              1      8.0\n",
         "kernel,Num Threads,time_s/mat mul,1,8.0"),
        ("  kernel Num Threads Time (ms)\n1  solve           1       8.0\n"
         "2    fft           2       4.1\n",
         ",kernel,Num Threads,Time (ms)/1,solve,1,8.0/2,fft,2,4.1"),
        ('"kernel" "time s"\n"1" "mat mul" 8\n"2" "fft" NA\n',
         ",kernel,time s/1,mat mul,8/2,fft,NA"),
        ("# Latency Test v1.0\n# Size       Avg Latency (us)\n0                      0.25\n"
         "1024                   1.50\n", "Size,Avg Latency (us)/0,0.25/1024,1.50"),
        ("#------\n# Benchmarking Ping\n# #processes = 2\n#------\n"
         "   #bytes #repetitions  t[usec]\n        0         1000     0.25\n",
         "bytes,#repetitions,t[usec]/0,1000,0.25"),
        ("# Num Threads Time (ms)\n1 8.0\n2 4.1\n", "Num Threads,Time (ms)/1,8.0/2,4.1"),
        ("# threads time\n1 8.0\n2 4.1\n", "threads,time/1,8.0/2,4.1"),
        ("threads time\n1 12.5 ms\n2 900 us\n", "threads,time/1,12.5 ms/2,900 us"),
        ("threads time unit\n1 12.5 ms\n2 900 us\n", "threads,time,unit/1,12.5,ms/2,900,us"),
        ("threads   time\n          (ms)\n      1    8.0\n", "threads,time (ms)/1,8.0"),
        ("threads time\n- ms\n1 8.0\n", "threads,time (ms)/1,8.0"),
        ("kernel threads time\nsolve 1 8,5\nsolve 2 4,25\n",
         "kernel,threads,time/solve,1,8,5/solve,2,4,25"),
        ("Kernel           Time  Cycles\nbig matrix mul   8.0   100\nfft                    200\n"
         "f<a, b>          4.0\nscan             2.0   300\n",
         "Kernel,Time,Cycles/big matrix mul,8.0,100/fft,,200/f<a, b>,4.0,/scan,2.0,300"),
        ("kernel  size  threads\ngemm 2              4\n"
         "fft       64        8\nlu        32        8\n",
         "kernel,size,threads/gemm 2,,4/fft,64,8/lu,32,8"),
        ("size  run 1  run 2\n  64    8.0    8.1\n 128    9.0    9.1\n",
         "size,run 1,run 2/64,8.0,8.1/128,9.0,9.1"),
        ("|  | kernel | time |\n|--:|--|--|\n| 0 | f(a*, b*) \\| g | |\n| 1 | \"h\" | 2 |\n",
         ',kernel,time/0,f(a*, b*) | g,/1,"h",2'),
        ("        threads  time_s\nkernel\nsolve         1     8.0\nfft           2     4.1\n",
         "kernel,threads,time_s/solve,1,8.0/fft,2,4.1"),
        ("    #Procs  Run time\n0        1       8.0\n1        2       4.1\n",
         ",Procs,Run time/0,1,8.0/1,2,4.1"),
        ("N NB Time\n90 16 8.0\nresidual= 1e-3 ... PASSED\nN NB Time\n90 32 7.0\n",
         "N,NB,Time/90,16,8.0/90,32,7.0"),
        ("# threads time\n# run 1\n1 8.0\n\n# run 2\n1 8.1\n", "threads,time/1,8.0/1,8.1"),
    ],
)  # fmt: skip
def test_names_and_cells(saved, text, cells):
    assert cells_of(saved(text)) == cells


@pytest.mark.parametrize(
    "text",
    [
        "kernel, threads, time_s\nmat mul, 1, 8.0\n",
        "kernel\tthreads\ttime_s\nmat mul\t\t8.0\nfft\t2\t\nlu\t2\t1.0\n",
        "kernel|threads|time_s\nsolve|1|8.0\n",
        "foo bar;baz qux\n1,5;2,5\n",
        "a b\n1 2\n3 4\nkernel,time_s\nsolve,8.0\n",
        "kernel,time_s\n-,-\nsolve,8.0\n",
        "foo bar,baz\nsize 1,2\nsize 3,4\n",
    ],
)
def test_a_delimited_table_is_left_alone(saved, text):
    source = saved(text)
    assert aligned.as_delimited(source) is source


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 8.0\n2 4.1\n", "line 1: no line above this row has a name"),
        ("# threads time\n1 8.0 1.0\n2 4.1 1.9\n", "line 2: no line above"),
        ("kernel threads time_s\nsolve 1 8.0\nsolve 2 4.1\nsolve 4", "line 4: the row does not"),
        ("threads cycles time\n1 100 8.0\n2 100 4.1\n4 2.2\n", "line 4: the row does not fit"),
        ("kernel threads time_s\nlu 1 8.0\nmat mul 2 4.1\nlu 2 4.1\n", "line 3: the row"),
        ("| kernel | time_s |\n|---|---|\n| solve | 8.0 |\n| solve | 4.", "line 4: the row does"),
        ("# threads time\n# size 64\n1 8.0\n\n# size 128\n1 9.0\n", "line 5: the rows begin again"),
        ("## A\n| size | time |\n|---|---|\n| 1 | 8.0 |\n\n## B\n| size | time |\n|---|---|\n"
         "| 1 | 9.0 |\n", "line 6: the rows begin again below '## B'"),
        ("threads time_s\n1 8.0\n2 4.1\n\nthreads time_ms\n4 2200\n", "line 5: other columns"),
        ("threads time_s\n1 8.0\n2 4.1\n\nfoo bar\n4 100\n", "line 5: other columns"),
        ("|size|time|\n|-|-|\n|1|8.0|\n\n|size|cycles|\n|-|-|\n|1|800|\n", "line 5: other columns"),
        ("kernel  time_s\nlu      8.0\nfft     4.1\nTook 12 s\n", "line 4: the row does not fit"),
        ("kernel time_s\nlu 8.0\nfft timeout\nqr 1.0\n", "line 3: the row does not fit"),
        ("kernel size time_s\nlu 1 8.0\nqr 1 1.0\nfft timed out\n", "line 4: the row does not"),
        ("kernel time_s\nlu 8.0\nfft 4.1\nElapsed 12\n", "line 4: 'Elapsed' looks like a closing"),
        ("size time foo\n1 8.0 5\nagain, with more\n1 9.0 6\n", "line 3: the rows begin again"),
        ("threads time_s\n1 8.0\n2 4.1\n4 was killed\n8 1.0\n", "line 4: the row does not fit"),
        ("size  cycles  time\n1     100     1.0\n2     200     2.0\n4     4", "line 4: .* cut off"),
        ("     size  time\n0       1   8.0\n1       2   4.1\n..    ...   ...\n99     64   1.0\n",
         "line 4: the row does not fit"),
    ],
)  # fmt: skip
def test_what_is_not_certain_is_refused_with_its_line(saved, text, message):
    with pytest.raises(HwsweepError, match=message):
        cells_of(saved(text))


@pytest.mark.parametrize("text", ["Just some words.\nAnd 2 more lines.\n", "error: no such file\n"])
def test_prose_is_no_table(saved, text):
    assert not aligned.recognises(saved(text))


def test_a_markdown_file_is_imported_and_its_prose_is_mentioned(tmp_path):
    (tmp_path / "results.md").write_text(SAME["markdown"])
    rows = imported(tmp_path / "results.md")
    assert rows[["region", "param.threads", "time_s"]].to_numpy().tolist() == [
        ["solve", 1, 8.0],
        ["fft", 16, 14.25],
    ]
    assert "were skipped, from line 1 on: '# Results'" in rows.attrs["notes"]


def test_a_bad_cell_is_refused_with_the_line_of_the_original(saved):
    source = saved("title\n\nkernel threads time_s\n------\nsolve 1 8.0\nlu 1 7.0\nsolve 2 oops\n")
    with pytest.raises(HwsweepError, match=r"line 7: .*oops"):
        imported(source.path)


@pytest.mark.parametrize("piece", ["1 ", "a ", "| ", "(", '"a ', "1,", "*", "- ", "& ", "1"])
def test_long_lines_take_no_long_time(saved, piece):
    start = time.process_time()
    aligned.recognises(saved(f"kernel threads\n{piece * 100_000}x\n{piece * 100_000} 1\n"))
    assert time.process_time() - start < 10
