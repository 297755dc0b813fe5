! hwsweep's markers for Fortran. Compile this file before those that use it.
!
!     use hwsweep_markers
!     call hwsweep_begin("spmv")
!     ...
!     call hwsweep_end("spmv")
!
! Each asks the C library's confstr for a value that does not exist, which does nothing. When
! hwsweep runs the program, its preloaded library takes that call.
module hwsweep_markers
  use, intrinsic :: iso_c_binding, only: c_char, c_int, c_size_t
  implicit none
  private
  public :: hwsweep_begin, hwsweep_end

  integer(c_int), parameter :: begin_request = int(z'68770001', c_int)
  integer(c_int), parameter :: end_request = int(z'68770002', c_int)

  interface
    ! A subroutine, since a compiler may drop a function call whose result is not used.
    subroutine confstr(request, name, length) bind(c, name="confstr")
      import :: c_char, c_int, c_size_t
      integer(c_int), value :: request
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: length
    end subroutine confstr
  end interface

contains

  ! Recursive, so that several threads may call them although this file is built without OpenMP.
  recursive subroutine hwsweep_begin(name)
    character(len=*), intent(in) :: name
    call confstr(begin_request, name, len_trim(name, c_size_t))
  end subroutine hwsweep_begin

  recursive subroutine hwsweep_end(name)
    character(len=*), intent(in) :: name
    call confstr(end_request, name, len_trim(name, c_size_t))
  end subroutine hwsweep_end

end module hwsweep_markers
