# -g lets `hwsweep advise` name source lines.
OUT ?= ../../results/programs
FLAGS := -O2 -g -fopenmp

all: $(OUT)/particles $(OUT)/mandelbrot $(OUT)/waves $(OUT)/stars

$(OUT)/%: %.c
	@mkdir -p $(OUT)
	gcc $(FLAGS) $< -lm -o $@

$(OUT)/%: %.f90
	@mkdir -p $(OUT)
	gfortran $(FLAGS) -J $(OUT) $< -o $@
